package hrun

import (
	"cmp"

	"hrun/eval/plan"
	"hrun/internal/review"
	"hrun/tools/workspace"
)

// preflight reports what is wrong with how plans are being run, before any run is recorded:
// one exceeds a ceiling, or its workspace is refused, or two want one branch. With priced,
// the price of every model must be known too.
func preflight(plans []*plan.Plan, priced bool) error {
	reviewer := newReviewer()
	folders, branches := map[string]bool{"": true}, map[[2]string]*plan.Plan{}
	var checked *plan.Source
	for _, p := range plans {
		// Trials share their source, and differ in nothing that a ceiling binds.
		if p.Source != checked {
			if err := checkCeilings(reviewer, p); err != nil {
				return err
			}
			checked = p.Source
		}
		if dir := p.Workspace.Dir; !folders[dir] {
			if err := workspace.CheckDir(dir); err != nil {
				return refuse("%v", err)
			}
			folders[dir] = true
		}
		if p.Commit != nil && p.Commit.Branch != "" {
			key := [2]string{repositoryOf(p), p.Commit.Branch}
			if other := branches[key]; other != nil {
				return refuse("%s and %s would both make the branch %s in one repository: put each.key or the matrix in its name, or leave it out", other.Task, p.Task, key[1])
			}
			branches[key] = p
		}
		for name, provider := range p.Providers {
			if priced && p.Outsiders[name] != nil {
				return refuse("--max-cost cannot hold the outside agent %s in %s, which pays for its own model", name, p.File)
			} else if priced && reviewer.Catalog.Describe(provider).Price == nil && !reviewer.Catalog.IsFree(provider) {
				return refuse("--max-cost needs the price of every model, and that of %s in %s is not known: give its provider block one, as price { input, output }", name, p.File)
			}
		}
	}
	return nil
}

// repositoryOf is equal for plans whose commits land in the same one.
func repositoryOf(p *plan.Plan) string {
	w := p.Workspace
	if top := workspace.TopOf(w.Dir); top != "" && !w.Git {
		return top
	}
	return cmp.Or(plan.WithoutCredentials(w.Repo), w.Dir, p.Path+"\x00"+p.Instance.Case())
}

func checkCeilings(reviewer *review.Reviewer, p *plan.Plan) error {
	if p.Source == nil {
		return nil
	}
	var excesses string
	for _, f := range reviewer.Task(p).Excesses() {
		excesses += "\n  " + f.String() + ": " + f.Message
	}
	if excesses == "" {
		return nil
	}
	return refuse("the task %s exceeds a ceiling, so nothing was run:%s", p.Task, excesses)
}

func newReviewer() *review.Reviewer { return &review.Reviewer{Catalog: Catalog()} }
