package review

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"hrun/adapters"
	"hrun/adapters/providers"
	"hrun/eval/plan"
	"hrun/internal/paths"
	"hrun/policy"
)

// provider is one that a task may talk to.
type provider struct {
	adapters.Config
	usual adapters.Type
	// key is its block, and endpoint its address without credentials, if it has one.
	key, endpoint string
}

func (t *Task) providers() (all []provider) {
	for name, config := range t.Providers {
		if t.Outsiders[name] != nil {
			continue
		}
		p := provider{Config: config, key: plan.Key("provider", name)}
		p.usual = t.catalog.Providers[slices.IndexFunc(t.catalog.Providers, func(usual adapters.Type) bool { return usual.Name == p.Type })]
		p.endpoint = plan.WithoutCredentials(cmp.Or(strings.TrimRight(p.BaseURL, "/"), p.usual.BaseURL))
		all = append(all, p)
	}
	slices.SortFunc(all, func(a, b provider) int { return strings.Compare(a.key, b.key) })
	return all
}

// at returns where a provider's field is set, or else its block.
func (t *Task) at(p provider, field string) policy.Pos {
	if pos, set := t.Source.Find(p.key, field); set {
		return pos
	}
	return t.Source.At(p.key)
}

func (r *reach) addProviders() {
	if slices.Contains(r.Leads(), "") {
		r.add(Power{Kind: Provider, Text: "talks to the model that --model names", Pos: r.Source.Task, danger: sends, rule: true})
	}
	for _, p := range r.providers() {
		if p.endpoint == "" {
			r.add(Power{Kind: Provider, Text: "talks to a script, and to no model", Pos: r.Source.At(p.key), danger: sees, rule: true})
			continue
		}
		at := func(field string) policy.Pos { return r.at(p, field) }
		risk := func(isUsual bool) danger {
			if isUsual {
				return sends
			}
			return sendsElsewhere
		}
		model := strings.TrimSuffix(p.Type+"/"+p.Model, "/")
		r.add(Power{Kind: Endpoint, name: p.endpoint, Pos: at("base_url"), danger: risk(p.endpoint == p.usual.BaseURL),
			Text: "sends all that it reads to " + p.endpoint + " (" + model + ")"})
		if key := providers.KeyEnv(p.Config); key != "" {
			r.add(Power{Kind: Key, name: key, id: key + " " + p.endpoint, Pos: at("api_key_env"), danger: risk(key == p.usual.KeyEnv && p.endpoint == p.usual.BaseURL),
				Text: "sends the key in " + key + " to " + p.endpoint})
		}
		// These can turn on a server's own tools, such as a web search, or defeat the limit on cost.
		for _, header := range slices.Sorted(maps.Keys(p.Headers)) {
			r.add(Power{Kind: Provider, name: header, id: p.endpoint + " " + strings.ToLower(header) + ": " + p.Headers[header], Pos: at("headers"), danger: sends,
				Text: "sends the header " + header + " to " + p.endpoint})
		}
		if len(p.ExtraBody) > len("{}") {
			r.add(Power{Kind: Provider, name: "extra_body", id: p.endpoint + string(p.ExtraBody), Pos: at("extra_body"), danger: sends,
				Text: "adds " + string(p.ExtraBody) + " to each request to " + p.endpoint})
		}
		if price := p.Price; price != nil {
			r.add(Power{Kind: Provider, name: "price", id: fmt.Sprint(model, *price), Pos: at("price"), danger: bound, eitherWay: r.Limits.Cost > 0,
				Text: fmt.Sprintf("counts %s at $%g for a million tokens in, $%g cached, $%g written to a cache and $%g out", model, price.Input, price.CachedInput, price.CacheWrite, price.Output)})
		}
	}
}

// inputs returns the files whose content may reach the model with no rule's say.
func (t *Task) inputs() []plan.Read {
	all := slices.Concat(t.Source.FileReads, t.Source.Reads)
	for _, r := range t.roles() {
		for _, a := range r.Attach {
			all = append(all, plan.Read{Path: a.Path, Pos: t.settingOf(r, "attach")})
		}
	}
	return all
}

// hidden returns the checks' hidden folders.
func (t *Task) hidden() (all []plan.Read) {
	for _, c := range t.checks() {
		if c.Hidden != "" {
			all = append(all, plan.Read{Path: c.Hidden, Pos: c.Pos})
		}
	}
	return all
}

// foreignFiles returns what the task reads from outside its file's repository.
func (t *Task) foreignFiles() (files []plan.Read) {
	all := t.inputs()
	// Outside a repository, the libraries of a neighbouring folder are as much the author's as any.
	if t.repository != "" {
		all = append(all, t.Source.Includes...)
	}
	all = append(all, t.hidden()...)
	seen := map[string]bool{}
	for _, read := range all {
		if !paths.Within(t.home, read.Path) && !seen[read.Path] {
			files, seen[read.Path] = append(files, read), true
		}
	}
	return files
}

func (r *reach) addFiles() {
	for _, read := range r.foreignFiles() {
		r.add(Power{Kind: File, name: read.Path, id: "file", paths: []string{read.Path}, Pos: read.Pos, danger: readsOutside, varies: true,
			Text: "takes in " + read.Path + ", from outside its own repository"})
	}
	seen := map[string]bool{}
	for _, read := range r.inputs() {
		if seen[read.Path] || !paths.Within(r.home, read.Path) {
			continue
		}
		seen[read.Path] = true
		req, _ := policy.ParseRequest(policy.Read, read.Path, r.place) // It is a path.
		why := "which git ignores"
		if d := r.set().Decide(req); d.Effect != policy.Allow && d.By != nil {
			why = "which the rule at " + d.Rule + " does not let it read"
		} else if !r.ignores(read.Path) {
			continue
		}
		r.add(Power{Kind: File, name: r.shown(read.Path), id: "withheld", paths: []string{read.Path}, Pos: read.Pos, danger: readsOutside, varies: true,
			Text: "takes in " + r.shown(read.Path) + ", " + why})
	}
}

func (r *reach) addWorkspace() {
	w := r.Workspace
	p := Power{Kind: Workspace, Pos: r.Source.At("workspace.dir", "workspace.repo", "workspace.files"), danger: sees, varies: true, id: "at " + w.Ref}
	switch {
	case w.Dir != "" || strings.HasPrefix(w.Repo, "/"):
		p.name, p.paths = r.shown(w.Dir+w.Repo), []string{w.Dir + w.Repo}
	case w.Repo != "":
		p.name = plan.WithoutCredentials(w.Repo)
		p.id += " of " + p.name
	default:
		p.rule = true
	}
	if p.Text = "reads a copy of " + p.name; p.rule {
		p.Text = "starts from the files in its workspace block alone"
	} else if w.Ref != "" {
		p.Text += " at " + w.Ref
	}
	r.add(p)
	if r.place.Above > 0 {
		r.add(Power{Kind: Workspace, name: "..", Text: "its programs read the rest of that folder's repository too", Pos: p.Pos, danger: sees})
	}
	if w.History {
		r.add(Power{Kind: History, name: "history", Text: "its programs read the repository's history", Pos: r.Source.At("workspace.history"), danger: readsOutside})
	}
	for _, list := range r.pathLists() {
		for _, pattern := range list.patterns {
			r.add(Power{Kind: Workspace, Text: list.text + strconv.Quote(pattern), Pos: r.Source.At("workspace." + list.key), danger: list.danger, rule: true})
		}
	}
}

// pathList is a workspace's setting whose patterns each cover all beneath what they match.
type pathList struct {
	key, text string
	patterns  []string
	danger    danger
}

func (t *Task) pathLists() [3]pathList {
	return [3]pathList{
		{"with", "reads the git-ignored ", t.Workspace.With, readsOutside},
		{"keep", "delivers the git-ignored ", t.Workspace.Keep, writes},
		{"scratch", "its programs write freely, and never deliver, ", t.Workspace.Scratch, writes},
	}
}

func (r *reach) addCommit() {
	c := r.Commit
	if c == nil {
		return
	}
	branch := cmp.Or(c.Branch, "hrun/*")
	r.add(Power{Kind: Branch, name: branch, Text: "lands commits on the new branch " + branch, Pos: r.Source.At("commit.branch", "commit"), danger: lands, varies: true})
	who := c.Name + " <" + c.Email + ">"
	r.add(Power{Kind: Identity, name: who, Text: "commits as " + who, Pos: r.Source.At("commit.name"), danger: lands})
}
