package eval

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/zclconf/go-cty/cty"

	"hrun/adapters"
	"hrun/internal/mask"
	"hrun/lang"
	"hrun/lang/suggest"
)

func (c *compiler) providerType(name string) (t adapters.Type, advice string, ok bool) {
	var names []string
	for _, t := range c.Catalog.Providers {
		if t.Name == name {
			return t, "", true
		}
		names = append(names, t.Name)
	}
	return t, suggest.Advice(name, names), false
}

// readModel turns --model into a provider.
func (c *compiler) readModel() lang.Problems {
	if c.Model == "" {
		return nil
	}
	invalid := func(format string, args ...any) lang.Problems {
		return lang.Problems{lang.Errorf("Invalid --model", format, args...)}
	}
	name, model, _ := strings.Cut(c.Model, "/")
	t, advice, ok := c.providerType(name)
	needs := slices.DeleteFunc(slices.Clone(t.Required), func(field string) bool { return field == "model" })
	switch {
	case !ok:
		return invalid("Write --model TYPE/MODEL. There is no provider type named %q.%s", name, advice)
	case t.Outside:
		return invalid("A provider of type %q is a program, which --model cannot give. Declare it in a provider block.", name)
	case len(needs) > 0:
		return invalid("A provider of type %q needs %s, which --model cannot give. Declare it in a provider block.", name, suggest.List(needs, "and"))
	case model == "" && len(t.Required) > 0:
		return invalid("A provider of type %q needs a model. Write --model %[1]s/MODEL.", name)
	case model != "" && !slices.Contains(t.Fields, "model"):
		return invalid("A provider of type %q takes no model. Write --model %[1]s.", name)
	}
	c.model = &adapters.Config{Type: name, Model: model, Retries: retriesOf(t, field{})}
	return nil
}

func (u *unit) provider(d *decl) {
	b := d.block
	fields := map[string]field{}
	for _, attr := range b.Attrs {
		if attr.Name == "script" { // It is read as one.
			fields[attr.Name] = field{value: cty.True}
			continue
		}
		fields[attr.Name] = u.scope().read(b, attr.Name)
	}
	for _, header := range fields["headers"].members() {
		u.secrets.addHeader(header.text())
	}
	t := u.honoured(b, fields)
	config := &adapters.Config{
		Type:          t.Name,
		Model:         fields["model"].text(),
		BaseURL:       u.baseURL(fields["base_url"]),
		APIKeyEnv:     u.keyVariable(fields["api_key_env"]),
		Headers:       u.headers(fields["headers"]),
		MaxTokens:     fields["max_tokens"].count(),
		ContextWindow: fields["context_window"].count(),
		ExtraBody:     u.extraBody(fields["extra_body"], t),
		Turns:         u.turns(fields["turns"]),

		Effort:            u.effort(fields["effort"], t),
		IdleTimeout:       fields["idle_timeout"].duration(),
		Retries:           retriesOf(t, fields["retries"]),
		Concurrency:       fields["concurrency"].count(),
		RequestsPerMinute: fields["requests_per_minute"].count(),
		Fallback:          u.fallbacks(d.name, fields["fallback"]),
	}
	var priced bool
	config.Price, priced = u.price(b, t)
	if f := fields["model"]; f.known() && strings.TrimSpace(f.text()) == "" {
		u.invalid(f, "A model's name cannot be empty.")
	}
	if f := fields["temperature"]; f.known() {
		if config.Temperature = new(f.number()); f.number() < 0 {
			u.invalid(f, "Set temperature to 0 or more.")
		}
	}
	if t.Outside {
		r := &reader{instance: instance{Block: b, scope: u.scope()}}
		d.outsider = u.requireProgram(r)
		priced = priced && !r.uncertain
	}
	if priced && !slices.ContainsFunc(slices.Collect(maps.Values(fields)), field.uncertain) {
		d.provider = config
	}
}

// honoured returns a provider's type, and refuses the fields that it would
// ignore or cannot do without.
func (u *unit) honoured(b *lang.Block, fields map[string]field) adapters.Type {
	kind := fields["type"]
	kind.name = "type"
	if u.require(b, kind); !kind.known() {
		return adapters.Type{}
	}
	t, advice, ok := u.providerType(kind.text())
	if !ok {
		u.errorf(kind.at(), "Unknown provider type", "There is no provider type named %q.%s", kind.text(), advice)
		return t
	}
	for _, attr := range b.Attrs {
		if attr.Name != "type" && !fields[attr.Name].unset() && !attr.Reported() && !slices.Contains(t.Fields, attr.Name) {
			u.errorf(place{attr.File, attr.NameRange}, "Setting not honoured", "A provider of type %q would ignore %s. Remove it: this type takes %s.",
				t.Name, attr.Name, suggest.List(t.Fields, "and"))
			delete(fields, attr.Name)
		}
	}
	for _, name := range t.Required {
		if fields[name].unset() {
			u.errorf(placeOf(b), "Missing "+name, "A provider of type %q needs %s.", t.Name, name)
		}
	}
	return t
}

func (u *unit) baseURL(f field) string {
	if !f.known() {
		return ""
	}
	parsed, err := url.Parse(f.text())
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		u.invalid(f, `It must be an address that starts with http:// or https://, such as "http://127.0.0.1:8080/v1".`)
		return ""
	}
	if password, _ := parsed.User.Password(); len(password) >= mask.Distinct {
		u.secrets.add(password)
	}
	return f.text()
}

// keyVariable never shows the value, which is likeliest wrong by being the key.
func (u *unit) keyVariable(f field) string {
	if !f.known() {
		return ""
	}
	name := f.text()
	switch bare := strings.Trim(name, "${}"); {
	case isVariableName(name) && !looksLikeKey(name) && !u.secrets.within(f.value):
		return name
	case bare != name && isVariableName(bare):
		u.invalid(f, `Write the variable's name alone, without "$".`)
	default:
		u.invalid(f, `It must be the name of an environment variable, such as "MY_API_KEY", and never the key itself. `+
			"If this is a key, export it under such a name and take it out of the file.")
	}
	if len(name) >= mask.Distinct {
		u.secrets.add(name)
	}
	return ""
}

func isVariableName(name string) bool {
	foreign := func(r rune) bool {
		return r != '_' && (r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r))
	}
	return name != "" && !unicode.IsDigit(rune(name[0])) && !strings.ContainsFunc(name, foreign)
}

// looksLikeKey reports whether a name has a long random-looking part, as keys
// such as "gsk_..." and "hf_..." do.
func looksLikeKey(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "_"), func(part string) bool {
		mixed := strings.ContainsFunc(part, unicode.IsUpper) && strings.ContainsFunc(part, unicode.IsLower)
		return len(part) >= 16 && strings.ContainsFunc(part, unicode.IsDigit) || len(part) >= 28 && mixed
	})
}

func (u *unit) headers(f field) map[string]string {
	seen := map[string]bool{}
	for _, header := range f.members() {
		switch lower := strings.ToLower(header.key); {
		case header.key == "" || strings.ContainsFunc(header.key, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }):
			u.errorf(header.keyAt, "Invalid headers", `A header's name has no spaces, colons or other separators. Write each as "Name" = "value".`)
		case seen[lower]:
			u.errorf(header.keyAt, "Invalid headers", "The header %q is set twice: their names ignore case.", header.key)
		case strings.ContainsFunc(header.text(), func(r rune) bool { return r != '\t' && unicode.IsControl(r) }):
			u.invalid(header.field, "The value of %q holds a line break or another control character. trimspace() removes one at the end.", header.key)
		default:
			seen[lower] = true
		}
	}
	return f.textMap()
}

func (u *unit) extraBody(f field, t adapters.Type) json.RawMessage {
	for _, m := range f.members() {
		if slices.Contains(t.ReservedBody, m.key) {
			advice := "Remove it."
			if slices.Contains(t.Fields, m.key) {
				advice = "Set it in the provider block itself."
			}
			u.errorf(m.keyAt, "Invalid extra_body", "hrun sets %q in each request, so extra_body cannot. %s", m.key, advice)
		}
	}
	return u.data(f)
}
