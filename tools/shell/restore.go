package shell

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"time"

	"hrun/internal/paths"
	"hrun/tools/workspace"
)

// checkingMark is there while the scratch is not the agent's, and may hold hidden files.
func (r *Runner) checkingMark() string { return filepath.Join(r.Dir, "checking") }

// Recover readies the run's folder after an earlier process, and reports whether
// what its setups left is still there. If it is not, they must run again.
func (r *Runner) Recover() (intact bool, err error) {
	leftovers, _ := filepath.Glob(filepath.Join(r.Dir, "program*")) // The pattern is valid.
	caches, _ := filepath.Glob(r.cache("check*").Host)
	for _, host := range append(append(leftovers, caches...), r.folder("history", "").Host) {
		err = errors.Join(err, workspace.Discard(host))
	}
	outputs, _ := os.ReadDir(r.outputs().Host) // There may be none.
	for _, file := range outputs {
		r.Gate.HandOut(path.Join(r.outputs().At, file.Name()), path.Join(r.outputs().Host, file.Name()))
	}
	if err != nil {
		return false, err
	}
	r.recovered, err = r.ws.LoadSetup()
	return r.recovered != nil, err
}

// Restore gives the workspace its scratch, once all else is as it was. begun says
// that the agent has. What a program made from the time since on, unless that is zero,
// is removed, so that the program can run again.
func (r *Runner) Restore(begun bool, since time.Time) (err error) {
	if begun && r.checks {
		if r.afterSetup = r.recovered; r.afterSetup == nil {
			r.afterSetup, err = r.ws.Checkpoint()
		}
	}
	if !since.IsZero() {
		workspace.RemoveNewer(r.ws.OldCopy(), since)
		workspace.RemoveNewer(r.folder("agent", "").Host, since)
	}
	switch usable := r.ws.HasOldCopy() && (r.recovered != nil || !r.Plan.HasSetups()); {
	case err != nil:
	case usable && !paths.Exists(r.checkingMark()):
		err = r.ws.Salvage()
	case r.recovered != nil:
		err = r.ws.Restore(r.recovered)
	}
	if err != nil {
		return err
	}
	return errors.Join(r.ws.DropOldCopy(), os.RemoveAll(r.checkingMark()))
}
