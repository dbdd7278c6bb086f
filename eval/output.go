package eval

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"hrun/eval/plan"
	"hrun/lang"
)

// output is an output block.
type output struct {
	// typ has "any" wherever a mistake hid a type.
	typ cty.Type
	// plan is nil if there is such a mistake.
	plan *plan.Output
}

func (u *unit) output(b *lang.Block) *output {
	if b.Damaged {
		return &output{typ: cty.DynamicPseudoType}
	}
	types, sound := map[string]cty.Type{}, true
	var fields []objectField
	for _, attr := range b.Attrs {
		types[attr.Name] = cty.DynamicPseudoType
		if attr.Reported() {
			sound = false
			continue
		}
		// optional() is valid only inside object(), so each field is read as an object of its own.
		key := &hclsyntax.ScopeTraversalExpr{Traversal: hcl.Traversal{hcl.TraverseRoot{Name: attr.Name}}}
		c, ok := u.constraint(attr.File, &hclsyntax.FunctionCallExpr{Name: "object", Args: []hclsyntax.Expression{
			&hclsyntax.ObjectConsExpr{Items: []hclsyntax.ObjectConsItem{{KeyExpr: key, ValueExpr: attr.Expr}}},
		}})
		if sound = sound && ok; ok {
			types[attr.Name] = c.AttributeType(attr.Name)
			fields = append(fields, c.fields()...)
		}
	}
	o := &output{typ: cty.Object(types)}
	if !sound {
		return o
	}
	o.plan = &plan.Output{Type: objectText(fields), Schema: json.RawMessage(objectSchema(fields))}
	if _, err := parseOutput(o.plan); err != nil {
		u.errorf(placeOf(b), "Invalid output", `A field cannot be named "for", and a default must be finite.`)
	}
	return o
}

// objectField is a field of an object type.
type objectField struct {
	constraint
	name     string
	optional bool
	// fallback is null if there is none.
	fallback cty.Value
	// These are a parameter's.
	description string
	enum        []json.RawMessage
}

// fields lists an object type's fields by name.
func (c constraint) fields() []objectField {
	var fields []objectField
	for _, name := range slices.Sorted(maps.Keys(c.AttributeTypes())) {
		f := objectField{constraint: c.child(name, c.AttributeType(name)), name: name, optional: c.AttributeOptional(name), fallback: cty.NullVal(cty.DynamicPseudoType)}
		if c.defaults != nil {
			if value, ok := c.defaults.DefaultValues[name]; ok {
				f.fallback = value
			}
		}
		fields = append(fields, f)
	}
	return fields
}

// elements lists a tuple's element types, or the one of a list, set or map.
func (c constraint) elements() []constraint {
	if !c.IsTupleType() {
		return []constraint{c.child("", c.ElementType())}
	}
	var elements []constraint
	for i, t := range c.TupleElementTypes() {
		elements = append(elements, c.child(strconv.Itoa(i), t))
	}
	return elements
}

func (c constraint) child(key string, t cty.Type) constraint {
	if c.defaults == nil {
		return constraint{Type: t}
	}
	return constraint{t, c.defaults.Children[key]}
}

func joined[T any](items []T, separator string, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, separator)
}

// text writes a type with its optional fields and their defaults, which
// typeexpr.TypeString leaves out.
func (c constraint) text() string {
	switch {
	case c.Type == cty.DynamicPseudoType:
		return "any"
	case c.IsPrimitiveType():
		return c.FriendlyName()
	case c.IsObjectType():
		return objectText(c.fields())
	}
	inner := joined(c.elements(), ", ", constraint.text)
	switch {
	case c.IsTupleType():
		return "tuple([" + inner + "])"
	case c.IsListType():
		return "list(" + inner + ")"
	case c.IsSetType():
		return "set(" + inner + ")"
	}
	return "map(" + inner + ")"
}

func objectText(fields []objectField) string {
	return "object({" + joined(fields, ", ", func(f objectField) string {
		switch {
		case !f.optional:
			return f.name + " = " + f.text()
		case f.fallback.IsNull():
			return fmt.Sprintf("%s = optional(%s)", f.name, f.text())
		}
		return fmt.Sprintf("%s = optional(%s, %s)", f.name, f.text(), literalText(f.fallback))
	}) + "})"
}

// literalText writes a value as HCL, which is JSON but for a few escapes.
func literalText(v cty.Value) string {
	doc, _ := toJSON(v) // One that has no JSON leaves a type that does not parse, and that is reported.
	return strings.NewReplacer(`\\`, `\\`, `\b`, `\u0008`, `\f`, `\u000c`, "${", `$\u007b`, "%{", `%\u007b`).Replace(string(doc))
}

// schema writes a type as JSON Schema. It is built as text to keep an output's
// fields in the order written, which is the order in which a model fills them.
func (c constraint) schema() string {
	switch {
	case c.Type == cty.DynamicPseudoType:
		return `{}`
	case c.Type == cty.Bool:
		return `{"type":"boolean"}`
	case c.IsPrimitiveType():
		return `{"type":"` + c.FriendlyName() + `"}`
	case c.IsObjectType():
		return objectSchema(c.fields())
	}
	inner := joined(c.elements(), ",", constraint.schema)
	switch {
	case c.IsTupleType():
		return fmt.Sprintf(`{"type":"array","prefixItems":[%s],"items":{},"minItems":%d,"maxItems":%[2]d}`, inner, c.Length())
	case c.IsMapType():
		return `{"type":"object","additionalProperties":` + inner + `}`
	}
	return `{"type":"array","items":` + inner + `}`
}

func objectSchema(fields []objectField) string {
	name := func(f objectField) string { return quoteJSON(f.name) }
	required := slices.DeleteFunc(slices.Clone(fields), func(f objectField) bool { return f.optional })
	return fmt.Sprintf(`{"type":"object","properties":{%s},"required":[%s],"additionalProperties":false}`,
		joined(fields, ",", func(f objectField) string { return name(f) + ":" + f.annotated() }), joined(required, ",", name))
}

// annotated is a field's schema with its description, and with its enum in the innermost part.
func (f objectField) annotated() string {
	schema := f.schema()
	if end := strings.IndexByte(schema, '}'); len(f.enum) > 0 {
		choices, _ := json.Marshal(f.enum) // They are valid JSON.
		schema = schema[:end] + `,"enum":` + string(choices) + schema[end:]
	}
	if f.description == "" {
		return schema
	}
	return strings.TrimSuffix(`{"description":`+quoteJSON(f.description)+","+schema[1:len(schema)-1], ",") + "}"
}

func quoteJSON(text string) string {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return string(quoted)
}
