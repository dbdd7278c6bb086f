package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"hrun"
	"hrun/adapters"
	"hrun/adapters/providers"
	"hrun/eval/plan"
	"hrun/internal/display"
	"hrun/internal/mask"
)

// probesAtOnce bounds how many providers are examined at a time.
const probesAtOnce = 8

// examineProviders asks after each distinct provider of the tasks in the paths,
// or with no path after that of --model, if any.
func (a *app) examineProviders(cmd *cobra.Command, l *loader, paths []string) ([]display.Provider, error) {
	plans, err := a.plansToExamine(cmd, l, paths)
	if err != nil {
		return nil, err
	}
	var probes []func() display.Provider
	seen := map[string]bool{}
	for _, p := range plans {
		for _, name := range slices.Sorted(maps.Keys(p.Providers)) {
			cfg := p.Providers[name]
			cfg.Turns = nil // Each task may have its own, and they decide nothing here.
			identity, err := json.Marshal(cfg)
			if program := p.Outsiders[name]; program != nil {
				identity = []byte(program.CommandLine())
			}
			if err != nil {
				return nil, fault(err)
			}
			if seen[string(identity)] {
				continue
			}
			seen[string(identity)] = true
			probes = append(probes, func() display.Provider {
				masker := mask.New(hrun.Secrets(p)...)
				if program := p.Outsiders[name]; program != nil {
					return examineOutsider(display.Provider{Name: name, File: p.File, Type: cfg.Type}, program, masker)
				}
				found := examineProvider(cmd.Context(), cfg, masker)
				if l.opts.Model == "" {
					found.Name, found.File = name, p.File
				}
				return found
			})
		}
	}
	found := make([]display.Provider, len(probes))
	var group errgroup.Group
	group.SetLimit(probesAtOnce)
	for i, probe := range probes {
		group.Go(func() error { found[i] = probe(); return nil })
	}
	return found, group.Wait()
}

// plansToExamine stands in for a task with a plan that has only --model's provider.
func (a *app) plansToExamine(cmd *cobra.Command, l *loader, paths []string) ([]*plan.Plan, error) {
	if len(paths) > 0 {
		return a.plans(cmd.Context(), l, paths)
	}
	if err := refuseFileFlags(cmd); err != nil || l.opts.Model == "" {
		return nil, err
	}
	if err := a.report(hrun.Compile(nil, l.opts)); err != nil {
		return nil, err
	}
	providerType, model, _ := strings.Cut(l.opts.Model, "/")
	return []*plan.Plan{planWith(adapters.Config{Type: providerType, Model: model})}, nil
}

func planWith(cfg adapters.Config) *plan.Plan {
	return &plan.Plan{Providers: map[string]adapters.Config{cfg.Type: cfg}}
}

// refuseFileFlags is for a command that was given no task file.
func refuseFileFlags(cmd *cobra.Command) error {
	for _, name := range []string{"var", "var-file", "dir", "exclude", "task", "tag"} {
		if cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s applies to task files, and none is named", name)
		}
	}
	return nil
}

func examineProvider(ctx context.Context, cfg adapters.Config, masker *mask.Masker) display.Provider {
	found := display.Provider{Type: cfg.Type, Model: masker.String(cfg.Model), Ready: true}
	note := func(name string, f providers.Finding) {
		found.Findings = append(found.Findings, display.ProviderFinding{Name: name, State: string(f.State), Detail: masker.String(f.Detail)})
		found.Ready = found.Ready && f.State != providers.No
	}
	r := providers.Examine(ctx, cfg, os.Getenv)
	note("key", r.Key)
	note("server", r.Server)
	note("model", r.Model)
	note("tools", r.Tools)
	if price := providers.Describe(cfg).Price; price != nil {
		note("price", providers.Finding{State: providers.OK, Detail: display.Rates(price)})
	} else {
		note("price", providers.Finding{State: providers.Unknown, Detail: "neither the catalogue nor a price block has it"})
	}
	return found
}

// examineOutsider only looks for the program, which may not start outside a run.
func examineOutsider(found display.Provider, program *plan.Program, masker *mask.Masker) display.Provider {
	f := providers.Finding{State: providers.Unknown, Detail: "only a run can tell whether it starts"}
	if _, ownPath := program.Env["PATH"]; program.Script == "" && !ownPath && !strings.Contains(program.Command[0], "/") {
		path, err := exec.LookPath(program.Command[0])
		if f = (providers.Finding{State: providers.OK, Detail: path}); err != nil {
			f = providers.Finding{State: providers.No, Detail: program.Command[0] + " is not on PATH"}
		}
	}
	found.Ready, found.Findings = f.State != providers.No, []display.ProviderFinding{{Name: "program", State: string(f.State), Detail: masker.String(f.Detail)}}
	return found
}

func allReady(found []display.Provider) bool {
	return !slices.ContainsFunc(found, func(p display.Provider) bool { return !p.Ready })
}
