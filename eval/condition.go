package eval

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"hrun/eval/check"
	"hrun/eval/plan"
	"hrun/lang"
)

// condition is an attribute in the expr language.
type condition struct {
	*plan.Expr
	attr *lang.Attr
	// parsed is nil if the expression has been reported.
	parsed    *check.Expr
	roots     map[string]cty.Type
	uncertain bool
}

// plainCheck is all that decides whether an expression is sound, if it names no value whose type a file gives.
type plainCheck struct {
	source               string
	program, turn, alone bool
}

// condition reads one but for its types, which depend on the task that it ends up in. own
// has what its block adds to those.
func (s scope) condition(attr *lang.Attr, own check.Scope) *condition {
	c := &condition{Expr: new(plan.Expr), attr: attr}
	if attr.Reported() {
		return c
	}
	source, offender := attr.Literal()
	if offender != nil {
		detail := `Put the condition in quotes, as in ` + attr.Name + ` = "len(changed) > 0". Inside them it can use var.x and local.x directly.`
		if _, wrapped := offender.(*hclsyntax.TemplateWrapExpr); wrapped || offender != attr.Expr {
			detail = `An expression takes no interpolation, since a value could then change its meaning. Use var.x or local.x directly: "answer contains var.word".`
		}
		s.errorf(place{attr.File, offender.Range()}, "Check is not literal", "%s", detail)
		return c
	}
	c.Source = source
	key := plainCheck{source, own.Program, own.Turn, own.Alone}
	if known, has := s.plainChecks.Load(key); has && len(s.iterators) == 0 {
		c.parsed = known.(*check.Expr)
		return c
	}
	parsed, fault := check.Parse(source)
	if fault != nil {
		s.errorf(c.place(fault.Span), fault.Summary, "%s", fault.Detail)
		return c
	}
	for name := range s.iterators {
		for _, ref := range parsed.References([]string{name}) {
			if check.Reserved(name) && (ref.Name == "key" || ref.Name == "value") {
				s.errorf(c.place(ref.Span), "Iterator is hidden", "In an expression, %s is hrun's own. Give the dynamic block another name for it, as with iterator = item.", name)
				return c
			}
		}
	}
	c.parsed = parsed
	s.capture(c)
	u := s.unit
	*s.waiting = append(*s.waiting, func(v *view) {
		own.Output, own.Stages, own.Tasks, own.Roots = v.output, v.stages, v.tasks, c.roots
		faults := parsed.Check(own)
		for _, fault := range faults {
			u.errorf(c.place(fault.Span), fault.Summary, "%s", fault.Detail)
		}
		if len(faults)+len(s.iterators) == 0 && len(parsed.References(slices.AppendSeq([]string{"output", stageRoot, taskRoot, argRoot}, maps.Keys(c.roots)))) == 0 {
			u.plainChecks.LoadOrStore(key, new(*parsed)) // Its tree is only read from now on.
		}
		if v.tasks != cty.NilType {
			for _, ref := range parsed.References([]string{lang.TaskBlock.Root}) {
				v.read[ref.Name] = true
			}
		}
	})
	return c
}

func (c *condition) place(span check.Span) place {
	return place{c.attr.File, c.attr.Inside(c.Source, span.From, span.To)}
}

// capture copies the file's values that an expression names into its plan.
func (s scope) capture(c *condition) {
	roots := []string{lang.VariableBlock.Root, lang.LocalsBlock.Root}
	for name := range s.iterators {
		if !check.Reserved(name) {
			roots = append(roots, name)
		}
	}
	c.roots = make(map[string]cty.Type, len(roots))
	for _, root := range roots {
		c.roots[root] = cty.DynamicPseudoType
	}
	used, vague := map[string]map[string]cty.Value{}, map[string]bool{}
	for _, ref := range c.parsed.References(roots) {
		at, value := c.place(ref.Span), cty.DynamicVal
		switch iterator, isIterator := s.iterator(ref.Root); {
		case isIterator && !iterator.IsKnown():
			vague[ref.Root] = true
		case ref.Name == "" || isIterator && !iterator.Type().HasAttribute(ref.Name):
			form := ref.Root + ".NAME"
			if isIterator {
				form = ref.Root + "." + strings.Join(slices.Sorted(maps.Keys(iterator.Type().AttributeTypes())), " or "+ref.Root+".")
			}
			s.errorf(at, "Invalid reference in a check", "A check names each value that it uses. Write %s.", form)
			vague[ref.Root] = true
		case isIterator:
			if value = iterator.GetAttr(ref.Name); ref.Root == matrixRoot && value.IsKnown() && value.Type().IsCapsuleType() {
				value = cty.StringVal(refOf(value).name)
			}
		default:
			value = s.lookup(address{kindOf(ref.Root), ref.Name}, at)
		}
		if !value.IsWhollyKnown() {
			c.uncertain = true
		} else if _, err := toJSON(value); err != nil {
			s.errorf(at, "Invalid reference in a check", "A check can use only plain data, and %s.%s is not: %v.", ref.Root, ref.Name, err)
			value, c.uncertain = cty.DynamicVal, true
		}
		if used[ref.Root] == nil {
			used[ref.Root] = map[string]cty.Value{}
		}
		used[ref.Root][ref.Name] = value
	}
	for root, values := range used {
		object := cty.ObjectVal(values)
		if s.secrets.addFromURLs(object); !vague[root] {
			c.roots[root] = object.Type()
		}
		if !c.uncertain {
			if c.Values == nil {
				c.Values = map[string]json.RawMessage{}
			}
			doc, _ := toJSON(object) // Each of its values has just been encoded.
			c.Values[root] = s.secrets.quoteNumbers(doc, `{"`+check.NumberKey+`":%q}`)
		}
	}
}
