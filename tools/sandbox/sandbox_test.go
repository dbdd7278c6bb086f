package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"hrun/internal/paths"

	"hrun/internal/testenv"
)

func eachLevel(t *testing.T, test func(t *testing.T, level Level)) {
	for _, level := range Levels() {
		t.Run(string(level), func(t *testing.T) {
			t.Parallel()
			if err := Probe(level); err != nil {
				testenv.Skip(t, err.Error())
			}
			test(t, level)
		})
	}
}

// runScript returns the output of a script that must succeed.
func runScript(t *testing.T, spec Spec, script string) string {
	t.Helper()
	var out strings.Builder
	spec.Args, spec.Dir, spec.Stdout, spec.Stderr = []string{"bash", "-c", script}, "/", &out, &out
	spec.Env = append(spec.Env, "PATH=/usr/bin:/bin")
	if exit, err := Run(t.Context(), spec); err != nil || exit != (Exit{}) {
		t.Fatalf("%+v, %v\n%s", exit, err, &out)
	}
	return out.String()
}

func TestVariablesNeedNotBeUTF8(t *testing.T) {
	eachLevel(t, func(t *testing.T, level Level) {
		if got := runScript(t, Spec{Level: level, Env: []string{"A=caf\xe9"}}, `printf %s "$A"`); got != "caf\xe9" {
			t.Errorf("the program got %q", got)
		}
	})
}

func TestSharedMemoryCountsOnce(t *testing.T) {
	eachLevel(t, func(t *testing.T, level Level) {
		if runtime.GOOS != "linux" {
			testenv.Skip(t, "only Linux says what share of a page each process has")
		}
		runScript(t, Spec{Level: level, Limits: Limits{Memory: 96 << 20}},
			`printf -v big %8000000s; for i in {1..24}; do (sleep 0.5; true) & done; wait`)
	})
}

func TestHolesHoldInARelocatedGrant(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err == nil {
		err = errors.Join(os.WriteFile(dir+"/open", nil, 0o644), os.WriteFile(dir+"/token", nil, 0o644))
	}
	if err != nil {
		t.Fatal(err)
	}
	var got []Grant
	for _, g := range arrange(Spec{Level: Namespaces, Grants: []Grant{{Path: dir, At: "/cache"}}, Holes: []string{dir + "/token"}}).Grants {
		if paths.Within(dir, g.Path) {
			got = append(got, g)
		}
	}
	if len(got) != 1 || got[0] != (Grant{Path: dir + "/open", At: "/cache/open"}) {
		t.Errorf("the grants are %+v", got)
	}
}

func BenchmarkRun(b *testing.B) {
	for _, level := range Levels() {
		b.Run(string(level), func(b *testing.B) {
			for b.Loop() {
				if exit, err := Run(b.Context(), Spec{Level: level, Args: []string{"/usr/bin/true"}, Dir: "/"}); err != nil || exit != (Exit{}) {
					b.Fatal(exit, err)
				}
			}
		})
	}
}
