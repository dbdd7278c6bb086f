package eval

import (
	"errors"
	"reflect"

	"github.com/zclconf/go-cty/cty"

	"hrun/lang"
)

// ref is what provider.x, policy.x and the like evaluate to. It is opaque to
// expressions, so it can be passed around but never made from text.
type ref struct {
	address
	// tool is set in place of the address for a tool's name that stands among
	// tool sets, which lets a conditional choose between lists that mix the two.
	tool string
}

// MarshalJSON keeps jsonencode from writing a reference as an empty object.
func (*ref) MarshalJSON() ([]byte, error) { return nil, errors.New("a reference is not data") }

var (
	providerType = refType("provider", nil)
	policyType   = refType("policy", nil)
	agentType    = refType("agent", nil)
	taskType     = refType("task", nil)
	stageType    = refType("stage", nil)
	toolsetType  = refType("tool set", func(from cty.Type) func(cty.Value, cty.Path) (any, error) {
		if from != cty.String {
			return nil
		}
		return func(name cty.Value, _ cty.Path) (any, error) { return &ref{tool: name.AsString()}, nil }
	})
)

func refType(name string, convert func(cty.Type) func(cty.Value, cty.Path) (any, error)) cty.Type {
	return cty.CapsuleWithOps(name, reflect.TypeFor[ref](), &cty.CapsuleOps{
		RawEquals:    func(a, b any) bool { return *a.(*ref) == *b.(*ref) },
		HashKey:      func(v any) string { return v.(*ref).name + "\x00" + v.(*ref).tool },
		ConversionTo: convert,
	})
}

func typeOfRefs(kind *lang.Schema) cty.Type {
	switch kind {
	case lang.ProviderBlock:
		return providerType
	case lang.PolicyBlock:
		return policyType
	case lang.AgentBlock:
		return agentType
	case lang.TaskBlock:
		return taskType
	case lang.StageBlock:
		return stageType
	}
	return toolsetType
}

func refValue(a address) cty.Value { return cty.CapsuleVal(typeOfRefs(a.kind), &ref{address: a}) }

func refOf(v cty.Value) *ref { return v.EncapsulatedValue().(*ref) }
