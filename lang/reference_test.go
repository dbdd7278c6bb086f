package lang_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/template"

	"hrun/eval/check"
	"hrun/lang"
	"hrun/lang/funcs"
)

var update = flag.Bool("update", false, "rewrite docs/language.md")

func TestReferenceIsCurrent(t *testing.T) {
	const page = "../docs/language.md"
	// defaults and policy borrow from task, and the page describes that only once.
	describes := func(s *lang.Schema) bool { return s != lang.DefaultsBlock && s != lang.PolicyBlock }
	// Each kind of block has one section, under the first that takes it.
	type section struct {
		*lang.Schema
		Title, Parent string
		top, owner    *lang.Schema
	}
	var sections []section
	find := func(s *lang.Schema) int {
		return slices.IndexFunc(sections, func(c section) bool { return c.Schema == s })
	}
	var visit func(top, parent *lang.Schema)
	visit = func(top, parent *lang.Schema) {
		for _, s := range parent.Blocks {
			if title := s.Name; find(s) < 0 {
				if slices.ContainsFunc(sections, func(c section) bool { return c.Title == title }) || s.Name == parent.Name {
					title += " in " + parent.Name
				}
				sections = append(sections, section{s, title, parent.Name, top, parent})
				visit(top, s)
			}
		}
	}
	for _, top := range lang.Top.Blocks {
		visit(top, top)
	}
	helpers := template.FuncMap{
		"sections": func(top *lang.Schema) []section {
			return slices.DeleteFunc(slices.Clone(sections), func(c section) bool { return c.top != top })
		},
		"shared": func(s *lang.Schema) (all []section) {
			for _, child := range s.Blocks {
				if c := sections[find(child)]; c.owner != s {
					all = append(all, c)
				}
			}
			return all
		},
		"anchor": func(title string) string { return strings.ReplaceAll(title, " ", "-") },
		"fields": func(s *lang.Schema) []*lang.Field {
			if s.Open != nil {
				return []*lang.Field{s.Open}
			} else if !describes(s) {
				return nil
			}
			return s.Fields
		},
		"default": func(f *lang.Field) string {
			switch {
			case f.Default == "":
				return ""
			case f.Type == lang.Duration || f.Type == lang.String:
				return "`" + strconv.Quote(f.Default) + "`"
			}
			return "`" + f.Default + "`"
		},
	}
	data := struct {
		Top, Dynamic *lang.Schema
		Functions    []funcs.Group
		Limits       [][2]string
	}{lang.Top, lang.DynamicBlock, funcs.Table, [][2]string{
		{"A task file, a file of values, or a file that a function reads", fmt.Sprint(lang.MaxFileBytes>>20, " MiB")},
		{"Nested blocks, brackets and template directives; nested JSON and YAML", fmt.Sprint(lang.MaxNesting)},
		{"Operators in one chain", fmt.Sprint(lang.MaxOperators)},
		{"Includes within includes", fmt.Sprint(lang.MaxIncludeDepth)},
		{"Templates within templates", fmt.Sprint(funcs.MaxTemplateDepth)},
		{"The `expr` of a check", fmt.Sprint(check.MaxSourceBytes>>10, " KiB")},
	}}
	var want bytes.Buffer
	if err := template.Must(template.New("language.md.tmpl").Funcs(helpers).ParseFiles("testdata/language.md.tmpl")).Execute(&want, data); err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile(page, want.Bytes(), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(page); err != nil || !bytes.Equal(got, want.Bytes()) {
		t.Errorf("%s is stale (%v): run go test ./lang -update", page, err)
	}
}
