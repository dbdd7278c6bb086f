package eval

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"hrun/internal/mask"
	"hrun/lang"
)

// secrets collects the values that a unit's runs must mask.
type secrets struct {
	maskers map[string]*mask.Masker
	// traced is set once a sensitive variable has a value, from when on
	// functions are watched for what they make of secrets.
	traced bool
}

func (s *secrets) add(values ...string) {
	for _, v := range values {
		if v = strings.TrimSpace(v); v != "" && s.maskers[v] == nil {
			if s.maskers == nil {
				s.maskers = map[string]*mask.Masker{}
			}
			s.maskers[v] = mask.New(v)
		}
	}
}

func (s *secrets) list() []string { return slices.Sorted(maps.Keys(s.maskers)) }

// addSensitive takes every string and number of a value.
func (s *secrets) addSensitive(v cty.Value) {
	s.traced = true
	s.add(leaves(v, false)...)
}

// addHeader takes a header's value, and the token after a scheme such as "Bearer".
func (s *secrets) addHeader(value string) {
	_, token, _ := strings.Cut(strings.TrimSpace(value), " ")
	for _, text := range []string{value, token} {
		if len(strings.TrimSpace(text)) >= mask.Distinct {
			s.add(text)
		}
	}
}

// addFromURLs takes the credentials of any URL in a value. A user and password
// are taken together, since a password such as "postgres" is also a plain word.
func (s *secrets) addFromURLs(v cty.Value) {
	visitStrings(v, func(text string) {
		for _, span := range lang.URLCredentials(text) {
			s.add(text[span.Start:span.End])
		}
	})
}

// within reports whether a value holds a secret.
func (s *secrets) within(v cty.Value) bool {
	return len(s.maskers) > 0 && len(s.found(leaves(v, true))) > 0
}

// found returns a masker for each secret that one of the texts holds.
func (s *secrets) found(texts []string) []*mask.Masker {
	var found []*mask.Masker
	for _, m := range s.maskers {
		if slices.ContainsFunc(texts, func(text string) bool { return len(m.Find(text)) > 0 }) {
			found = append(found, m)
		}
	}
	return found
}

// trace wraps a function so that a string which it derives from a secret, and
// in which that secret can no longer be found, becomes a secret too.
func (s *secrets) trace(f function.Function) function.Function {
	spec := &function.Spec{Params: f.Params(), VarParam: f.VarParam(), Type: function.StaticReturnType(cty.DynamicPseudoType)}
	spec.Impl = func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		result, err := f.Call(args)
		given := leaves(cty.TupleVal(args), true)
		held := s.found(given)
		if len(held) == 0 {
			return result, err
		}
		if err != nil {
			return cty.NilVal, errors.New("the reason is withheld, because an argument is sensitive")
		}
		public := slices.Clone(given)
		for i := range public {
			for _, m := range held {
				public[i] = m.String(public[i])
			}
		}
		derive := func(text string) {
			passedOn := slices.Contains(given, text) || slices.ContainsFunc(public, func(p string) bool { return strings.Contains(p, text) })
			if !passedOn && slices.ContainsFunc(held, func(m *mask.Masker) bool { return len(m.Find(text)) == 0 }) {
				s.add(text)
			}
		}
		visitStrings(result, derive)
		return result, nil
	}
	return function.New(spec)
}

func visitStrings(v cty.Value, visit func(string)) {
	switch {
	case !v.IsKnown() || v.IsNull():
	case v.Type() == cty.String:
		visit(v.AsString())
	case v.CanIterateElements():
		for _, element := range v.Elements() {
			visitStrings(element, visit)
		}
	}
}

// leaves returns a value's strings and numbers as text, and its keys if asked.
func leaves(v cty.Value, keys bool) []string {
	var texts []string
	switch {
	case !v.IsKnown() || v.IsNull():
	case v.Type() == cty.String:
		texts = append(texts, v.AsString())
	case v.Type() == cty.Number && isFinite(v):
		texts = append(texts, v.AsBigFloat().Text('f', -1))
	case v.CanIterateElements():
		for key, element := range v.Elements() {
			if keys && isMapping(v.Type()) {
				texts = append(texts, key.AsString())
			}
			texts = append(texts, leaves(element, keys)...)
		}
	}
	return texts
}

// spellings returns secrets as they stand and as messages quote them.
func spellings(secrets map[string]bool) []string {
	var all []string
	for secret := range secrets {
		quoted := strconv.Quote(secret)
		all = append(all, secret, quoted[1:len(quoted)-1])
	}
	return all
}

// quoteNumbers puts each number of a JSON document that is a secret in a form that holds it as
// a string, since only those are masked. form has one %q.
func (s *secrets) quoteNumbers(doc []byte, form string) []byte {
	if len(s.maskers) == 0 {
		return doc
	}
	return regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*`).ReplaceAllFunc(doc, func(token []byte) []byte {
		if token[0] == '"' || s.maskers[string(token)] == nil {
			return token
		}
		return fmt.Appendf(nil, form, token)
	})
}
