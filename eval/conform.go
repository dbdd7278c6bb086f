package eval

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"

	"hrun/eval/plan"
	"hrun/lang"
	"hrun/lang/suggest"
)

// maxFaults is the most mistakes that a model is told of at once.
const maxFaults = 10

// Conform holds the arguments of finish to an output's type. It returns them
// with every optional field that was left out set to its default, or to null.
// Nothing is converted: "3" is no number. The error is worded for the model.
func Conform(out *plan.Output, args json.RawMessage) (json.RawMessage, error) {
	return conform(out, args, false)
}

// Extract is [Conform] for what a program prints. It leaves out the fields that the type lacks.
func Extract(out *plan.Output, printed string) (json.RawMessage, error) {
	return conform(out, json.RawMessage(strings.TrimPrefix(printed, "\uFEFF")), true)
}

func conform(out *plan.Output, args json.RawMessage, lenient bool) (json.RawMessage, error) {
	c, err := parseOutput(out)
	if err != nil {
		return nil, err
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, args); err != nil || compact.Bytes()[0] != '{' {
		return nil, errors.New(map[bool]string{false: "the arguments", true: "it"}[lenient] + " must be one JSON object")
	}
	found := faults{lenient: lenient}
	result := found.conform(c, compact.Bytes(), "")
	f := found.all
	if len(f) > maxFaults {
		f = append(f[:maxFaults], fmt.Sprintf("and %d more", len(f)-maxFaults))
	}
	if len(f) > 0 {
		return nil, errors.New(strings.Join(f, "; "))
	}
	return json.RawMessage(result), nil
}

func parseOutput(out *plan.Output) (constraint, error) {
	if expr, problems := (&lang.Source{Text: []byte(out.Type)}).Expression(); problems == nil {
		if t, defaults, diags := typeexpr.TypeConstraintWithDefaults(expr); !diags.HasErrors() && t.IsObjectType() {
			return constraint{t, defaults}, nil
		}
	}
	return constraint{}, fmt.Errorf("the plan's output type is invalid: %s", out.Type)
}

// faults are the ways in which a value misses its type.
type faults struct {
	all     []string
	lenient bool
}

func (f *faults) addf(format string, args ...any) {
	f.all = append(f.all, fmt.Sprintf(format, args...))
}

// conform returns compact, valid JSON with its defaults filled in.
func (f *faults) conform(c constraint, doc json.RawMessage, path string) string {
	want, got := jsonKindOfType(c.Type), jsonKind(doc)
	switch {
	case c.Type == cty.DynamicPseudoType:
	case want != got:
		f.addf("%s must be %s, but is %s", path, want, got)
	case c.Type == cty.Number:
		if _, err := strconv.ParseFloat(string(doc), 64); err != nil {
			f.addf("%s is too large", path)
		}
	case isSequence(c.Type):
		return f.sequence(c, doc, path)
	case isMapping(c.Type):
		return f.mapping(c, doc, path)
	}
	return string(doc)
}

func (f *faults) sequence(c constraint, doc json.RawMessage, path string) string {
	var items []json.RawMessage
	_ = json.Unmarshal(doc, &items) // It is a valid array.
	elements := c.elements()
	if c.IsTupleType() && len(items) != len(elements) {
		f.addf("%s must have %d elements, but has %d", path, len(elements), len(items))
		return string(doc)
	}
	var out []string
	seen := map[string]bool{}
	for i, item := range items {
		text := f.conform(elements[i%len(elements)], item, fmt.Sprintf("%s[%d]", path, i))
		if !c.IsSetType() || !seen[text] {
			out, seen[text] = append(out, text), true
		}
	}
	return "[" + strings.Join(out, ",") + "]"
}

func (f *faults) mapping(c constraint, doc json.RawMessage, path string) string {
	var given map[string]json.RawMessage
	_ = json.Unmarshal(doc, &given) // It is a valid object.
	keys := slices.Sorted(maps.Keys(given))
	if c.IsMapType() {
		return "{" + joined(keys, ",", func(key string) string {
			return quoteJSON(key) + ":" + f.conform(c.elements()[0], given[key], fmt.Sprintf("%s[%q]", path, key))
		}) + "}"
	}
	if path != "" {
		path += "."
	}
	for _, key := range keys {
		if !c.HasAttribute(key) && !f.lenient {
			names := slices.Sorted(maps.Keys(c.AttributeTypes()))
			f.addf("there is no field %s%s (the fields are %s)", path, key, cmp.Or(suggest.List(names, "and"), "none"))
		}
	}
	return "{" + joined(c.fields(), ",", func(field objectField) string {
		value, present := given[field.name]
		text := "null"
		switch {
		case field.optional && (!present || string(value) == "null"):
			if !field.fallback.IsNull() {
				filled, _ := field.convert(field.fallback) // A default was converted when its type was read.
				doc, _ := toJSON(filled)
				text = string(doc)
			}
		case !present:
			f.addf("%s%s is missing: it must be %s", path, field.name, jsonKindOfType(field.Type))
		default:
			text = f.conform(field.constraint, value, path+field.name)
		}
		return quoteJSON(field.name) + ":" + text
	}) + "}"
}

func jsonKind(doc json.RawMessage) string {
	switch doc[0] {
	case '"':
		return "a string"
	case '[':
		return "an array"
	case '{':
		return "an object"
	case 't', 'f':
		return "a boolean"
	case 'n':
		return "null"
	}
	return "a number"
}

func jsonKindOfType(t cty.Type) string {
	switch {
	case t == cty.DynamicPseudoType:
		return "given"
	case t == cty.Bool:
		return "a boolean"
	case isSequence(t):
		return "an array"
	case isMapping(t):
		return "an object"
	}
	return "a " + t.FriendlyName()
}
