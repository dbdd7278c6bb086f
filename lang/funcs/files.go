package funcs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hrun/lang/rows"

	"hrun/internal/paths"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"hrun/lang"
	"hrun/policy"
)

// MaxTemplateDepth is how deeply templates may call templatefile.
const MaxTemplateDepth = 8

// Refuse gives the reason why a task file may not read a path, or nil.
func Refuse(written, resolved string) error {
	switch {
	case policy.IsSecret(path.Clean(filepath.ToSlash(written))):
		return errors.New("it looks like a secret file, and those are never read into a plan")
	case policy.IsSecret(filepath.ToSlash(resolved)):
		return errors.New("it leads to what looks like a secret file, and those are never read into a plan")
	case paths.Within("/proc", resolved) || paths.Within("/sys", resolved):
		return errors.New("it describes this process or machine, and a plan depends only on files and variables")
	}
	return nil
}

// Absolute returns a path from "/", with any ".." still in it.
func (s Scope) Absolute(written string) (string, error) {
	switch {
	case written == "~" || strings.HasPrefix(written, "~/"):
		if s.Home == "" {
			return "", errors.New(`"~" needs a home folder, and HOME is not set`)
		}
		return s.Home + written[1:], nil
	case !filepath.IsAbs(written):
		return s.Dir + string(filepath.Separator) + written, nil
	}
	return written, nil
}

// Resolve makes the path of something that exists absolute and free of
// symbolic links.
func (s Scope) Resolve(written string) (string, error) {
	full, err := s.Absolute(written)
	if err != nil {
		return "", err
	}
	resolved, err := lang.Resolve(s.Disk, full)
	return resolved, lang.Cause(err)
}

// locate resolves a path that may be read.
func (s Scope) locate(written string) (string, error) {
	resolved, err := s.Resolve(written)
	if refusal := Refuse(written, resolved); refusal != nil {
		return "", refusal
	}
	// What is missing here is noted too, since it may exist where the task runs.
	if full, _ := s.Absolute(written); s.Read != nil {
		s.Read(cmp.Or(resolved, filepath.Clean(full)), nil)
	}
	return resolved, err
}

func (s Scope) read(written string) (text []byte, resolved string, err error) {
	if resolved, err = s.locate(written); err == nil {
		text, err = lang.ReadText(s.Disk, resolved)
	}
	if err != nil {
		return nil, "", unreadable(written, err)
	}
	if s.Read != nil {
		s.Read(resolved, text)
	}
	return text, resolved, nil
}

func unreadable(written string, err error) error {
	return function.NewArgErrorf(0, "cannot read %q: %v", written, lang.Cause(err))
}

func (s Scope) file() function.Function {
	return onStrings(cty.String, func(args []string) (cty.Value, error) {
		text, _, err := s.read(args[0])
		return cty.StringVal(string(text)), err
	}, "path")
}

func (s Scope) rows() function.Function {
	return onStrings(cty.DynamicPseudoType, func(args []string) (cty.Value, error) {
		resolved, err := s.locate(args[0])
		table, known := s.Tables[resolved]
		if err == nil && !known {
			var text []byte
			if text, err = lang.ReadUpTo(s.Disk, resolved, rows.MaxBytes); err == nil {
				table, err = rows.Parse(args[0], text)
			}
		}
		if err != nil {
			return cty.NilVal, unreadable(args[0], err)
		} else if s.Tables != nil {
			s.Tables[resolved] = table
		}
		return table, nil
	}, "path")
}

func (s Scope) fileExists() function.Function {
	return onStrings(cty.Bool, func(args []string) (cty.Value, error) {
		resolved, err := s.locate(args[0])
		if paths.IsMissing(err) {
			return cty.False, nil
		}
		if err == nil && !s.isFile(resolved) {
			err = errors.New("it is not a regular file")
		}
		if err != nil {
			return cty.NilVal, unreadable(args[0], err)
		}
		return cty.True, nil
	}, "path")
}

func (s Scope) isFile(resolved string) bool {
	kind, err := s.Disk.Kind(resolved)
	return err == nil && kind.IsRegular()
}

func (s Scope) fileSet() function.Function {
	return onStrings(cty.Set(cty.String), func(args []string) (cty.Value, error) {
		names, err := s.Files(args[0], args[1])
		if len(names) == 0 {
			return cty.SetValEmpty(cty.String), err
		}
		found := make([]cty.Value, len(names))
		for i, name := range names {
			found[i] = cty.StringVal(name)
		}
		return cty.SetVal(found), nil
	}, "folder", "pattern")
}

// Files returns, in order, the names from a folder of the files that match a pattern and are not secret.
func (s Scope) Files(folder, pattern string) (found []string, err error) {
	glob, err := policy.NewGlob(pattern)
	if err == nil && path.IsAbs(pattern) {
		err = errors.New("it must be relative to the folder")
	}
	if err != nil {
		return nil, function.NewArgError(1, err)
	}
	// The walk starts below the pattern's literal folders, and goes no deeper than it can match.
	start, rest := ".", pattern
	if wild := strings.IndexAny(pattern+"*", "*{"); strings.Contains(pattern[:wild], "/") {
		cut := strings.LastIndexByte(pattern[:wild], '/')
		start, rest = pattern[:cut], pattern[cut+1:]
	}
	root, err := s.locate(cmp.Or(folder, ".") + "/" + start)
	if err == nil {
		err = s.walkFiles(root, ".", rest, func(below, full string) {
			name := path.Join(start, below)
			if !glob.Match(name) {
				return
			}
			if resolved, err := s.Disk.EvalSymlinks(full); err == nil && s.isFile(resolved) && Refuse(name, resolved) == nil {
				found = append(found, name)
			}
		})
	}
	if err != nil && !paths.IsMissing(err) {
		return nil, unreadable(folder, err)
	}
	slices.Sort(found)
	return found, nil
}

// walkFiles visits all but folders in one beneath root, as far down as a pattern reaches.
func (s Scope) walkFiles(root, folder, pattern string, visit func(below, full string)) error {
	names, err := s.Disk.Names(filepath.Join(root, folder))
	for i := 0; i < len(names) && err == nil; i++ {
		below := path.Join(folder, names[i])
		var kind fs.FileMode
		switch kind, err = s.Disk.Kind(filepath.Join(root, below)); {
		case err != nil:
		case !kind.IsDir():
			visit(below, filepath.Join(root, below))
		case names[i] != ".git" && !policy.IsSecret(below+"/x") && (strings.Contains(pattern, "**") || strings.Count(below, "/") < strings.Count(pattern, "/")):
			err = s.walkFiles(root, below, pattern, visit)
		}
	}
	return err
}

func (s Scope) templateFile() function.Function {
	spec := function.Spec{Params: []function.Parameter{{Name: "path", Type: cty.String}, {Name: "values", Type: cty.DynamicPseudoType}}}
	return onValues(spec, cty.DynamicPseudoType, func(args []cty.Value) (cty.Value, error) {
		if !isMapping(args[1].Type()) {
			return cty.NilVal, function.NewArgErrorf(1, "it must be a map, such as { name = var.name }")
		}
		if s.templates >= MaxTemplateDepth {
			return cty.NilVal, fmt.Errorf("templates may call templatefile %d deep", MaxTemplateDepth)
		}
		text, resolved, err := s.read(args[0].AsString())
		if err != nil {
			return cty.NilVal, err
		}
		inner := s
		inner.Dir, inner.templates = filepath.Dir(resolved), s.templates+1
		value, problems := inner.render(&lang.Source{Name: args[0].AsString(), Text: text}, args[1].AsValueMap())
		if problems != nil {
			var clauses []string
			for _, p := range problems.Distinct() {
				clauses = append(clauses, fmt.Sprintf("%s line %d: %s", p.File, p.Line, p.Detail))
			}
			return cty.NilVal, errors.New(strings.TrimSuffix(strings.Join(clauses, "\n"), "."))
		}
		return value, nil
	})
}

func (s Scope) render(source *lang.Source, values map[string]cty.Value) (cty.Value, lang.Problems) {
	template, problems := source.Template()
	if problems != nil {
		return cty.NilVal, problems
	}
	functions, diags := s.For(template)
	if diags != nil {
		return cty.NilVal, source.FromHCL(diags)
	}
	if values == nil {
		values = map[string]cty.Value{}
	}
	value, diags := template.Value(&hcl.EvalContext{Variables: values, Functions: functions})
	return value, source.FromHCL(diags)
}
