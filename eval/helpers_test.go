package eval_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"hrun/adapters"
	"hrun/eval"
	"hrun/eval/plan"
	"hrun/policy"
)

var serverFields = []string{"model", "base_url", "api_key_env", "headers", "temperature", "max_tokens", "context_window", "extra_body"}

var catalog = eval.Catalog{
	Providers: []adapters.Type{
		{Name: "scripted", Fields: []string{"turns"}, Required: []string{"turns"}},
		{Name: "compatible", Fields: serverFields, Required: []string{"model", "base_url"}, ReservedBody: []string{"messages"}},
		{Name: "openrouter", Fields: serverFields, Required: []string{"model"}},
		{Name: "ollama", Fields: serverFields},
		{Name: "hosted", Fields: []string{"model", "effort", "retries", "fallback", "price"}, Efforts: []string{"low", "high"}},
		{Name: "acp", Outside: true, Fields: []string{"command"}},
	},
	Tools: []eval.ToolInfo{
		{Name: "read"}, {Name: "grep"}, {Name: "write", Needs: policy.Write}, {Name: "edit", Needs: policy.Write},
		{Name: "git_log"}, {Name: "git_add", Commits: true}, {Name: "git_commit", Commits: true},
	},
	Findings: []string{"unchecked-writes"},
	Toolsets: map[string][]string{
		"read_only": {"read", "grep"},
		"edit":      {"read", "grep", "write", "edit"},
		"git":       {"git_log", "git_add", "git_commit"},
	},
}

const provider = "provider \"p\" { type = \"ollama\" }\n"

// tree is files by path.
type tree map[string]string

// enter makes the current folder a new one that holds the files, and returns it.
func enter(t testing.TB, files tree) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func compile(t *testing.T, files tree, opts eval.Options) *eval.Result {
	t.Helper()
	enter(t, files)
	opts.Catalog = catalog
	return eval.Compile([]string{"main.hcl"}, opts)
}

func onePlan(t *testing.T, files tree, opts eval.Options) *plan.Plan {
	t.Helper()
	result := compile(t, files, opts)
	if len(result.Problems) > 0 || len(result.Plans) != 1 {
		t.Fatalf("got %d plans, and:\n%s", len(result.Plans), result.Problems)
	}
	return result.Plans[0]
}

// taskWith is a file with one provider and one task that has these lines.
func taskWith(lines ...string) tree {
	return tree{"main.hcl": provider + "task \"t\" {\nprompt = \"x\"\n" + strings.Join(lines, "\n") + "\n}\n"}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// oneProblem requires a single problem, whose text as shown holds part.
func oneProblem(t *testing.T, result *eval.Result, part string) {
	t.Helper()
	if len(result.Problems) != 1 || !strings.Contains(result.Problems.String(), part) {
		t.Errorf("want one problem with %q, got:\n%s", part, result.Problems)
	}
}
