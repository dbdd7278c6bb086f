package tools

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// param is one argument of a tool, and the struct field of the same index.
type param struct {
	name, doc string
	jsonType  string
	required  bool
}

var jsonTypes = map[reflect.Kind]string{
	reflect.String: "string", reflect.Int: "integer", reflect.Bool: "boolean", reflect.Slice: "array",
}

func paramsOf[A any]() []param {
	t := reflect.TypeFor[A]()
	params := make([]param, t.NumField())
	for i := range params {
		field := t.Field(i)
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		params[i] = param{name, field.Tag.Get("doc"), jsonTypes[field.Type.Kind()], options != "omitempty"}
	}
	return params
}

// schemaOf writes the properties in their declared order, in which a server
// that follows a grammar makes the model write them.
func schemaOf(params []param) json.RawMessage {
	var properties, required []string
	for _, p := range params {
		property := `"` + p.name + `":{"type":"` + p.jsonType + `"`
		if p.jsonType == "array" {
			property += `,"items":{"type":"string"}`
		}
		if p.doc != "" {
			doc, _ := json.Marshal(p.doc) // A string always encodes.
			property += `,"description":` + string(doc)
		}
		properties = append(properties, property+"}")
		if p.required {
			required = append(required, `"`+p.name+`"`)
		}
	}
	schema := `{"type":"object","properties":{` + strings.Join(properties, ",") + "}"
	if len(required) > 0 {
		schema += `,"required":[` + strings.Join(required, ",") + "]"
	}
	return json.RawMessage(schema + "}")
}

// decodeArgs fills args, and names every mistake at once. An unknown argument
// is one: the model would take it as honoured.
func decodeArgs[A any](params []param, raw json.RawMessage, args *A) error {
	var given map[string]json.RawMessage
	if err := json.Unmarshal(raw, &given); err != nil {
		return fmt.Errorf("the arguments are not a JSON object: %w", err)
	}
	var mistakes, names []string
	fields := reflect.ValueOf(args).Elem()
	for i, p := range params {
		names = append(names, p.name)
		value, ok := given[p.name]
		delete(given, p.name)
		switch {
		case ok && string(value) != "null":
			if !decodeArg(value, fields.Field(i)) {
				mistakes = append(mistakes, fmt.Sprintf("%q must be of type %s", p.name, p.jsonType))
			}
		case p.required:
			mistakes = append(mistakes, fmt.Sprintf("%q is missing", p.name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		mistakes = append(mistakes, fmt.Sprintf("%q is not an argument of this tool", name))
	}
	switch {
	case len(mistakes) == 0:
		return nil
	case len(names) == 0:
		return errors.New("this tool takes no arguments")
	}
	return fmt.Errorf("%s. The arguments are: %s", strings.Join(mistakes, "; "), strings.Join(names, ", "))
}

// decodeArg also takes what models write that can mean only one thing: a
// number, truth value or list inside a string, and one string for a list.
func decodeArg(value json.RawMessage, field reflect.Value) bool {
	into := field.Addr().Interface()
	if json.Unmarshal(value, into) == nil {
		return true
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		return false
	}
	if json.Unmarshal([]byte(text), into) == nil {
		return true
	}
	if field.Kind() == reflect.Slice {
		field.Set(reflect.ValueOf([]string{text}))
		return true
	}
	return false
}

// repeatedKey returns, with its quotes, one that an object has twice, or "".
func repeatedKey(object gjson.Result) string {
	seen := map[string]bool{}
	for key := range object.ForEach {
		if seen[key.Str] {
			return key.Raw
		}
		seen[key.Str] = true
	}
	return ""
}
