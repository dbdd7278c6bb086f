package eval

import (
	"slices"
	"strconv"

	"hrun/adapters"
	"hrun/eval/plan"
	"hrun/lang"
	"hrun/lang/suggest"
)

// retriesOf returns a provider's retries, or the default for a type that has a server.
func retriesOf(t adapters.Type, f field) int {
	if !f.unset() || !slices.Contains(t.Fields, "retries") {
		return f.count()
	}
	retries, _ := strconv.Atoi(lang.ProviderBlock.Field("retries").Default) // The schema's defaults fit their types.
	return retries
}

func (u *unit) effort(f field, t adapters.Type) string {
	if f.known() && t.Name != "" && !slices.Contains(t.Efforts, f.text()) {
		u.invalid(f, "A provider of type %q takes no effort %q.%s", t.Name, f.text(), suggest.Advice(f.text(), t.Efforts))
	}
	return f.text()
}

// price reads a provider's price block, if it has one.
func (u *unit) price(provider *lang.Block, t adapters.Type) (price *adapters.Price, certain bool) {
	certain = true
	for _, b := range provider.Blocks {
		if b.Schema.Name != "price" {
			if t.Name != "" && !t.Outside {
				u.errorf(placeOf(b), "Setting not honoured", "A provider of type %q is no program, and would ignore allow. Remove it.", t.Name)
			}
			continue
		}
		r := &reader{instance: instance{Block: b, scope: u.scope()}}
		if t.Name != "" && !slices.Contains(t.Fields, "price") {
			u.errorf(placeOf(b), "Setting not honoured", "A provider of type %q would ignore price. Remove it.", t.Name)
		}
		dollars := func(name string, otherwise float64) float64 {
			f := r.read(name)
			if b.Schema.Field(name).Required {
				u.require(b, f)
			}
			if !f.known() {
				return otherwise
			}
			if f.number() < 0 {
				u.invalid(f, "Set %s to 0 or more: it is dollars for a million tokens.", name)
			}
			return f.number()
		}
		input := dollars("input", 0)
		price = &adapters.Price{Input: input, CachedInput: dollars("cached_input", input), CacheWrite: dollars("cache_write", input), Output: dollars("output", 0)}
		certain = certain && !r.uncertain
	}
	return price, certain
}

// fallbacks returns the names of the providers that a field lists.
func (u *unit) fallbacks(own string, f field) (names []string) {
	for _, item := range f.items() {
		if !item.known() {
			continue
		}
		if name := refOf(item.value).name; name == own {
			u.invalid(item, "A provider cannot fall back on itself. To have it tried more often, raise retries.")
		} else {
			names = append(names, name)
		}
	}
	return names
}

// use adds a provider to a plan, with all that it can fall back on, directly or through
// others. It names the rest, in order. It reports false if one is unknown.
func (u *unit) use(p *plan.Plan, name string, first adapters.Config) bool {
	if p.Providers == nil {
		p.Providers = map[string]adapters.Config{}
	}
	note := func(name string) {
		if d := u.names[address{lang.ProviderBlock, name}]; d != nil && d.outsider != nil && name != u.Model {
			if p.Outsiders == nil {
				p.Outsiders = map[string]*plan.Program{}
			}
			p.Outsiders[name] = d.outsider
		}
	}
	note(name)
	var order []string
	for todo := slices.Clone(first.Fallback); len(todo) > 0; todo = todo[1:] {
		if todo[0] == name || slices.Contains(order, todo[0]) {
			continue
		}
		next := u.names[address{lang.ProviderBlock, todo[0]}].provider
		if next == nil {
			return false
		}
		note(todo[0])
		if _, has := p.Providers[todo[0]]; !has {
			config := *next
			config.Fallback = nil
			p.Providers[todo[0]] = config
		}
		todo, order = append(todo, next.Fallback...), append(order, todo[0])
	}
	first.Fallback = order
	p.Providers[name] = first
	return true
}

// checkPrices refuses a limit on cost over providers, or fallbacks of theirs, whose price is not known.
func (u *unit) checkPrices(p *plan.Plan, limit field, providers []string) {
	for _, first := range providers {
		for _, name := range append([]string{first}, p.Providers[first].Fallback...) {
			if cfg, has := p.Providers[name]; has && p.Outsiders[name] == nil && cfg.Price == nil && (u.Catalog.Describe == nil || u.Catalog.Describe(cfg).Price == nil) {
				u.errorf(limit.at(), "No price for the model", "A limit on cost needs a price, and that of %s is not known. "+
					"Give its provider block one, as price { input, output } in dollars for a million tokens, or set limits { tokens }.", name)
			}
		}
	}
}
