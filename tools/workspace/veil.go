package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"hrun/internal/paths"
)

// Veil takes files out of the copy, for a program that may read less than the run. unveil
// puts them back once that is dead, and names what it had put in their way, which is removed.
func (w *Workspace) Veil(hidden func(name string) bool) (unveil func() (displaced []string, err error), err error) {
	aside := filepath.Join(w.opts.Dir, "veiled")
	if err := errors.Join(RemoveAll(aside), os.Mkdir(aside, 0o700)); err != nil {
		return nil, err
	}
	// These are from the top.
	var names []string
	unveil = func() (displaced []string, err error) {
		for i, name := range slices.Backward(names) {
			// From the top down, so that no link is followed.
			for _, at := range slices.Backward(slices.Concat([]string{name}, paths.Parents(name), []string{"."})) {
				host := filepath.Join(w.top, at)
				info, missing := os.Lstat(host)
				if missing == nil && (at == name || !info.IsDir()) {
					displaced, missing, err = append(displaced, w.fromWorkspace(at)), fs.ErrNotExist, errors.Join(err, RemoveAll(host))
				}
				if missing == nil && info.Mode()&0o700 != 0o700 {
					err = errors.Join(err, os.Chmod(host, info.Mode()|0o700))
				} else if missing != nil && at != name {
					err = errors.Join(err, os.Mkdir(host, 0o755))
				}
			}
			if err != nil {
				return nil, err
			}
			err = os.Rename(filepath.Join(aside, strconv.Itoa(i)), filepath.Join(w.top, name))
		}
		return displaced, err
	}
	var takeOut func(dir string) (emptied bool, err error)
	takeOut = func(dir string) (bool, error) {
		entries, err := os.ReadDir(filepath.Join(w.top, dir))
		left := len(entries)
		for i := 0; i < len(entries) && err == nil; i++ {
			name, goes := path.Join(dir, entries[i].Name()), entries[i].Name() != ".git"
			if entries[i].IsDir() {
				goes, err = takeOut(name)
			}
			if goes && err == nil && !paths.Within(name, w.prefix) && hidden(w.fromWorkspace(name)) {
				if err = os.Rename(filepath.Join(w.top, name), filepath.Join(aside, strconv.Itoa(len(names)))); err == nil {
					names, left = append(names, name), left-1
				}
			}
		}
		return left == 0, err
	}
	_, err = takeOut(".")
	if err != nil {
		_, undoErr := unveil()
		return nil, errors.Join(err, undoErr)
	}
	return unveil, nil
}
