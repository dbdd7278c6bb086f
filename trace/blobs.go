package trace

import (
	"slices"

	"hrun/adapters"
	"hrun/trace/patch"
)

// Images returns those of an event, to be read or given their data.
func Images(body Body) []adapters.Image {
	switch b := body.(type) {
	case *Said:
		return b.Images
	case *CallEnded:
		return b.Images
	}
	return nil
}

// Changes returns those whose contents an event names.
func Changes(body Body) []patch.Change {
	switch b := body.(type) {
	case *FilesChanged:
		return b.Changes
	case *Waiting:
		if b.Held != nil {
			return slices.Concat(b.Held.Free, b.Held.Asked)
		}
	}
	return nil
}

// Keys returns those of the contents that an event names. A [patch.Baseline] names more.
func Keys(body Body) (keys []string) {
	switch b := body.(type) {
	case *Started:
		keys = []string{b.Plan, b.Defining, b.Neighbours, b.Given}
	case *Resumed:
		keys = []string{b.Plan, b.Defining, b.Neighbours, b.Given}
	case *Prepared:
		keys = []string{b.Baseline}
	}
	for _, image := range Images(body) {
		keys = append(keys, image.Hash)
	}
	for _, v := range patch.Versions(Changes(body)) {
		keys = append(keys, v.Key())
	}
	return keys
}
