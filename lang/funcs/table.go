package funcs

import (
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	yaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// Table is every function. It is filled in init because templatefile, which it
// holds, looks functions up in it.
var Table []Group

func init() {
	Table = []Group{
		{Title: "Strings", Funcs: []Func{
			{Name: "chomp", Params: "text", Doc: "Removes line ends at the end.", shared: &stdlib.ChompFunc},
			{Name: "endswith", Params: "text, suffix", Doc: "Whether the text ends so.", build: endsWith},
			{Name: "format", Params: "spec, values...", Doc: "Formats as `printf` does.", shared: &stdlib.FormatFunc},
			{Name: "formatlist", Params: "spec, lists...", Doc: "Formats once for each element.", shared: &stdlib.FormatListFunc},
			{Name: "indent", Params: "spaces, text", Doc: "Indents every line but the first.", shared: &stdlib.IndentFunc},
			{Name: "join", Params: "separator, list", Doc: "Joins strings.", shared: &stdlib.JoinFunc},
			{Name: "lower", Params: "text", Doc: "Lower case.", shared: &stdlib.LowerFunc},
			{Name: "regex", Params: "pattern, text", Doc: "The first match, or its groups. No match is an error.", shared: &stdlib.RegexFunc},
			{Name: "regexall", Params: "pattern, text", Doc: "Every match.", shared: &stdlib.RegexAllFunc},
			{Name: "replace", Params: "text, old, new", Doc: "Replaces every `old`, which is a regular expression if it stands between slashes.", build: replace},
			{Name: "split", Params: "separator, text", Doc: "Splits into a list.", shared: &stdlib.SplitFunc},
			{Name: "startswith", Params: "text, prefix", Doc: "Whether the text starts so.", build: startsWith},
			{Name: "strcontains", Params: "text, part", Doc: "Whether the text holds the part.", build: strContains},
			{Name: "strrev", Params: "text", Doc: "Reverses the characters.", shared: &stdlib.ReverseFunc},
			{Name: "substr", Params: "text, offset, length", Doc: "A part, counted in characters. A length of -1 takes the rest.", shared: &stdlib.SubstrFunc},
			{Name: "title", Params: "text", Doc: "Capitalises each word.", shared: &stdlib.TitleFunc},
			{Name: "trim", Params: "text, characters", Doc: "Removes these characters from both ends.", shared: &stdlib.TrimFunc},
			{Name: "trimprefix", Params: "text, prefix", Doc: "Removes the prefix, if it is there.", shared: &stdlib.TrimPrefixFunc},
			{Name: "trimspace", Params: "text", Doc: "Removes white space from both ends.", shared: &stdlib.TrimSpaceFunc},
			{Name: "trimsuffix", Params: "text, suffix", Doc: "Removes the suffix, if it is there.", shared: &stdlib.TrimSuffixFunc},
			{Name: "upper", Params: "text", Doc: "Upper case.", shared: &stdlib.UpperFunc},
		}},
		{Title: "Collections", Funcs: []Func{
			{Name: "alltrue", Params: "list", Doc: "Whether every element is true.", build: allTrue},
			{Name: "anytrue", Params: "list", Doc: "Whether some element is true.", build: anyTrue},
			{Name: "chunklist", Params: "list, size", Doc: "Splits into lists of this size.", shared: &stdlib.ChunklistFunc},
			{Name: "coalesce", Params: "values...", Doc: "The first that is neither null nor an empty string.", build: coalesce},
			{Name: "coalescelist", Params: "lists...", Doc: "The first that is not empty.", shared: &stdlib.CoalesceListFunc},
			{Name: "compact", Params: "list", Doc: "Drops nulls and empty strings.", shared: &stdlib.CompactFunc},
			{Name: "concat", Params: "lists...", Doc: "Joins lists.", shared: &stdlib.ConcatFunc},
			{Name: "contains", Params: "list, value", Doc: "Whether the list or set holds the value.", shared: &stdlib.ContainsFunc},
			{Name: "distinct", Params: "list", Doc: "Drops repeats.", shared: &stdlib.DistinctFunc},
			{Name: "element", Params: "list, index", Doc: "An element. The index wraps around.", shared: &stdlib.ElementFunc},
			{Name: "flatten", Params: "list", Doc: "Replaces nested lists by their elements.", shared: &stdlib.FlattenFunc},
			{Name: "index", Params: "list, value", Doc: "The position of the first such element.", build: index},
			{Name: "keys", Params: "map", Doc: "The keys, sorted.", shared: &stdlib.KeysFunc},
			{Name: "length", Params: "value", Doc: "The number of elements, or of characters in a string.", build: length},
			{Name: "lookup", Params: "map, key, default", Doc: "An element, or else the default.", build: lookupKey},
			{Name: "merge", Params: "maps...", Doc: "Joins maps. Later keys win.", shared: &stdlib.MergeFunc},
			{Name: "one", Params: "list", Doc: "The only element, or null if there is none.", build: one},
			{Name: "range", Params: "start, limit, step", Doc: "Numbers up to the limit. `start` and `step` may be left out.", shared: &stdlib.RangeFunc},
			{Name: "reverse", Params: "list", Doc: "Reverses the order.", shared: &stdlib.ReverseListFunc},
			{Name: "setintersection", Params: "sets...", Doc: "What all hold.", shared: &stdlib.SetIntersectionFunc},
			{Name: "setproduct", Params: "sets...", Doc: "Every combination.", shared: &stdlib.SetProductFunc},
			{Name: "setsubtract", Params: "a, b", Doc: "What `a` holds and `b` does not.", shared: &stdlib.SetSubtractFunc},
			{Name: "setunion", Params: "sets...", Doc: "What any holds.", shared: &stdlib.SetUnionFunc},
			{Name: "slice", Params: "list, from, to", Doc: "The elements from `from` up to, but without, `to`.", shared: &stdlib.SliceFunc},
			{Name: "sort", Params: "list", Doc: "Sorts strings.", shared: &stdlib.SortFunc},
			{Name: "sum", Params: "list", Doc: "Adds numbers.", build: sum},
			{Name: "values", Params: "map", Doc: "The values, in the order of their keys.", shared: &stdlib.ValuesFunc},
			{Name: "zipmap", Params: "keys, values", Doc: "A map from two lists.", shared: &stdlib.ZipmapFunc},
		}},
		{Title: "Numbers", Funcs: []Func{
			{Name: "abs", Params: "number", Doc: "The absolute value.", shared: &stdlib.AbsoluteFunc},
			{Name: "ceil", Params: "number", Doc: "Rounds up.", shared: &stdlib.CeilFunc},
			{Name: "floor", Params: "number", Doc: "Rounds down.", shared: &stdlib.FloorFunc},
			{Name: "log", Params: "number, base", Doc: "The logarithm.", shared: &stdlib.LogFunc},
			{Name: "max", Params: "numbers...", Doc: "The greatest.", shared: &stdlib.MaxFunc},
			{Name: "min", Params: "numbers...", Doc: "The least.", shared: &stdlib.MinFunc},
			{Name: "parseint", Params: "text, base", Doc: "Reads a whole number.", shared: &stdlib.ParseIntFunc},
			{Name: "pow", Params: "number, power", Doc: "Raises to a power.", shared: &stdlib.PowFunc},
			{Name: "signum", Params: "number", Doc: "-1, 0 or 1.", shared: &stdlib.SignumFunc},
		}},
		{Title: "Types and errors", Funcs: []Func{
			{Name: "can", Params: "expression", Doc: "Whether it evaluates without an error.", shared: &tryfunc.CanFunc, transparent: true},
			{Name: "tobool", Params: "value", Doc: "Converts to a bool.", build: toBool},
			{Name: "tolist", Params: "value", Doc: "Converts to a list.", build: toList},
			{Name: "tomap", Params: "value", Doc: "Converts to a map.", build: toMap},
			{Name: "tonumber", Params: "value", Doc: "Converts to a number.", build: toNumber},
			{Name: "toset", Params: "value", Doc: "Converts to a set.", build: toSet},
			{Name: "tostring", Params: "value", Doc: "Converts to a string.", build: toString},
			{Name: "try", Params: "expressions...", Doc: "The first that evaluates without an error. An undeclared name is still an error.", shared: &tryfunc.TryFunc, transparent: true},
		}},
		{Title: "Encodings", Funcs: []Func{
			{Name: "base64decode", Params: "text", Doc: "Decodes Base64 that holds UTF-8.", build: base64Decode},
			{Name: "base64encode", Params: "text", Doc: "Encodes as Base64.", build: base64Encode},
			{Name: "csvdecode", Params: "text", Doc: "A list of objects, named by the first row.", shared: &stdlib.CSVDecodeFunc},
			{Name: "formatdate", Params: "spec, time", Doc: "Formats an RFC 3339 time.", shared: &stdlib.FormatDateFunc},
			{Name: "jsondecode", Params: "text", Doc: "Reads JSON.", build: jsonDecode},
			{Name: "jsonencode", Params: "value", Doc: "Writes JSON.", shared: &stdlib.JSONEncodeFunc},
			{Name: "sha256", Params: "text", Doc: "The SHA-256 in hex.", build: sha256Hex},
			{Name: "timeadd", Params: "time, duration", Doc: "Adds a duration to an RFC 3339 time.", shared: &stdlib.TimeAddFunc},
			{Name: "urlencode", Params: "text", Doc: "Escapes for a URL's query.", build: urlEncode},
			{Name: "yamldecode", Params: "text", Doc: "Reads YAML.", build: yamlDecode},
			{Name: "yamlencode", Params: "value", Doc: "Writes YAML.", shared: &yaml.YAMLEncodeFunc},
		}},
		{Title: "Files", Doc: "A path is relative to the file in which the call is written, and `~/` is the home folder. " +
			"Text is read as a task file is, so it arrives without a byte order mark and with LF line ends. " +
			"Secret files (`.env`, private keys, `.ssh` and the like), links to them, `/proc` and `/sys` are refused.", Funcs: []Func{
			{Name: "basename", Params: "path", Doc: "The last name of a path.", build: baseName},
			{Name: "dirname", Params: "path", Doc: "All but the last name of a path.", build: dirName},
			{Name: "file", Params: "path", Doc: "A file's text.", build: Scope.file, onDisk: true},
			{Name: "fileexists", Params: "path", Doc: "Whether a file is there.", build: Scope.fileExists, onDisk: true},
			{Name: "fileset", Params: "folder, pattern", Doc: "The files in the folder that match, as a set of paths from it. The pattern has `*`, `**` and `{a,b}`, as in rules. Secret files and `.git` are left out.", build: Scope.fileSet, onDisk: true},
			{Name: "rows", Params: "path", Doc: "A [table](batches.md#tables) in CSV, TSV, JSON Lines, JSON or YAML, as a list of objects. The agent cannot read the file.", build: Scope.rows, onDisk: true},
			{Name: "templatefile", Params: "path, values", Doc: "A file's text with `${...}` and `%{...}` filled in. It sees the given values and every function.", build: Scope.templateFile, onDisk: true, transparent: true},
		}},
	}
}
