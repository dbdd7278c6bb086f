package toolchain

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hrun/internal/paths"

	"hrun/tools/sandbox"
)

// installation is a kind of folder that programs are installed in. Its lists are
// patterns, apart by spaces.
type installation struct {
	// marks must all be in the folder, and named must match the end of its path.
	marks, named string
	// parts are what is granted of it. They are named where the folder may hold
	// other things as well, as ~/.local does. The default is all of it.
	parts string
	// variable tells its programs where it is, which they would take from HOME.
	variable string
}

const virtualMark = "pyvenv.cfg"

var installations = []installation{
	{marks: "bin/go pkg/tool src/runtime"},
	{marks: "bin/java lib release"},
	{marks: "bin/mvn boot"},
	{marks: "bin/gradle lib/plugins"},
	{marks: "bin/rustc lib/rustlib", parts: "bin lib libexec"},
	{marks: "bin/node include/node", parts: "bin lib include"},
	{marks: "lib/node_modules", parts: "bin lib/node_modules"},
	{marks: ".bin", named: "node_modules"},
	{marks: "bin/python3 lib/python3*/os.py", parts: "bin lib lib64 include"},
	{marks: virtualMark, parts: "bin lib lib64 include share " + virtualMark},
	{marks: "conda-meta", parts: "bin sbin condabin lib lib64 libexec include share ssl go *-conda-*"},
	{marks: "Cellar opt", parts: `bin sbin lib libexec include share opt Cellar Frameworks
		etc/ca-certificates etc/openssl*/cert.pem etc/openssl*/openssl.cnf`},

	{marks: "shims versions"},
	{marks: "shims versions libexec/pyenv", variable: "PYENV_ROOT"},
	{marks: "shims versions libexec/rbenv", variable: "RBENV_ROOT"},
	{marks: "shims installs", named: "*asdf", variable: "ASDF_DATA_DIR"},
	{marks: "installs", named: "mise", variable: "MISE_DATA_DIR"},
	{marks: "bin tools/image", variable: "VOLTA_HOME"},
	{marks: "bin", named: "*sdkman/candidates/*/*"},
}

// rootVariables name installations, which need not be on PATH. versionVariables
// are patterns for those that choose among installed versions.
const (
	rootVariables    = "GOROOT JAVA_HOME MAVEN_HOME M2_HOME GRADLE_HOME VIRTUAL_ENV CONDA_PREFIX HOMEBREW_PREFIX"
	versionVariables = "GOTOOLCHAIN RUSTUP_TOOLCHAIN PYENV_VERSION RBENV_VERSION NODENV_VERSION GOENV_VERSION JENV_VERSION ASDF_*_VERSION MISE_*_VERSION"
	// toolVersionsFile does the same for asdf and mise, from the home folder.
	toolVersionsFile = ".tool-versions"
)

// finder finds the installations that programs belong to.
type finder struct {
	*host
	// visited holds the folders of programs already dealt with, and kinds what
	// each folder above them was found to be.
	visited map[string]bool
	kinds   map[string][]installation
}

func (h *host) findInstallations() {
	f := &finder{host: h, visited: map[string]bool{}, kinds: map[string][]installation{}}
	for _, dir := range filepath.SplitList(h.env["PATH"]) {
		t := h.resolve(dir)
		if t.path == "" || slices.ContainsFunc(h.path, func(e pathEntry) bool { return e.path == t.path }) {
			continue
		}
		if !slices.ContainsFunc(h.path, func(e pathEntry) bool { return e.real == t.real }) {
			f.followLinks(t.real)
		}
		h.path = append(h.path, pathEntry{tree: t, virtual: paths.Exists(filepath.Join(t.real, "..", virtualMark))})
		f.add(t.path)
		f.visit(t.path)
	}
	for name := range strings.FieldsSeq(rootVariables) {
		if root := h.resolve(h.env[name]); root.path != "" {
			f.visit(filepath.Join(root.path, "bin"))
			if sandbox.IsSystem(root.real) || len(f.kindsOf(root.real)) > 0 {
				h.roots[name] = root
			}
		}
	}
	for name, value := range h.env {
		if matchesAny(versionVariables, name) {
			h.versions[name] = value
		}
	}
	h.toolVersions, _ = os.ReadFile(h.inHome(toolVersionsFile)) // Most users have none.

	slices.SortStableFunc(h.installed, func(a, b tree) int { return cmp.Compare(len(a.path), len(b.path)) })
	var kept []tree
	for _, t := range h.installed {
		if i := slices.IndexFunc(kept, func(outer tree) bool { return paths.Within(outer.path, t.path) && paths.Within(outer.real, t.real) }); i >= 0 {
			kept[i].holes = append(kept[i].holes, t.holes...)
		} else {
			kept = append(kept, t)
		}
	}
	h.installed = kept
}

// add grants a path to every program, unless the sandbox does so already.
func (f *finder) add(path string) {
	t := f.resolve(path)
	if t.path != "" && (!sandbox.IsSystem(t.path) || !sandbox.IsSystem(t.real)) &&
		!slices.ContainsFunc(f.installed, func(other tree) bool { return other.path == t.path }) {
		f.installed = append(f.installed, f.tree(path))
	}
}

// followLinks visits wherever the links in a folder lead.
func (f *finder) followLinks(dir string) {
	entries, _ := os.ReadDir(dir) // A folder that cannot be listed leads nowhere.
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			f.follow(filepath.Join(dir, entry.Name()))
		}
	}
}

// mostLinks ends a chain of links that is a circle.
const mostLinks = 16

// follow visits each step of a chain of links, such as one through /etc/alternatives.
func (f *finder) follow(link string) {
	for range mostLinks {
		target, err := os.Readlink(link)
		if err != nil {
			return
		}
		if !filepath.IsAbs(target) {
			dir := filepath.Dir(link)
			if strings.HasPrefix(target, "..") {
				dir = f.resolve(dir).real
			}
			target = filepath.Join(dir, target)
		}
		link = target
		f.visit(filepath.Dir(link))
	}
}

// visit grants the installations that a folder of programs is part of.
func (f *finder) visit(dir string) {
	if f.visited[dir] {
		return
	}
	f.visited[dir] = true
	t := f.resolve(dir)
	if t.path == "" {
		return
	}
	f.visit(t.real)
	for root := t.path; root != "/" && !sandbox.IsSystem(root); root = filepath.Dir(root) {
		for _, kind := range f.kindsOf(root) {
			f.install(root, kind, t.path)
		}
	}
}

// install grants an installation, if dir lies in one of its parts.
func (f *finder) install(root string, kind installation, dir string) {
	parts := []string{root}
	if kind.parts != "" {
		parts = matches(root, strings.Fields(kind.parts)...)
	}
	if !slices.ContainsFunc(parts, func(part string) bool { return paths.Within(part, dir) }) {
		return
	}
	for _, part := range parts {
		f.add(part)
	}
	if kind.variable != "" {
		f.roots[kind.variable] = f.resolve(root)
	}
	if kind.marks == virtualMark {
		f.follow(filepath.Join(root, "bin/python"))
		f.visit(readSettings(filepath.Join(root, virtualMark))["home"])
	}
}

func (f *finder) kindsOf(root string) []installation {
	kinds, known := f.kinds[root]
	if !known {
		for _, kind := range installations {
			if kind.describes(root) {
				kinds = append(kinds, kind)
			}
		}
		f.kinds[root] = kinds
	}
	return kinds
}

func (kind installation) describes(root string) bool {
	if kind.named != "" {
		names := strings.Split(root, "/")
		end := names[max(0, len(names)-1-strings.Count(kind.named, "/")):]
		if !matchesAny(kind.named, strings.Join(end, "/")) {
			return false
		}
	}
	return !slices.ContainsFunc(strings.Fields(kind.marks), func(mark string) bool { return len(matches(root, mark)) == 0 })
}

// matches returns the full paths of what the patterns match in a folder.
func matches(dir string, patterns ...string) []string {
	var paths []string
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(dir), pattern) // The patterns are well formed.
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// matchesAny reports whether one of some patterns, apart by spaces, matches a name.
func matchesAny(patterns, name string) bool {
	for pattern := range strings.FieldsSeq(patterns) {
		if ok, _ := path.Match(pattern, name); ok {
			return true
		}
	}
	return false
}
