package toolchain

import (
	"bufio"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"hrun/internal/entry"
)

// goCacheEntry makes hrun a GOCACHEPROG, which the go command starts inside the
// sandbox. Its arguments are a [goCache].
const goCacheEntry = "__hrun-gocache"

func init() {
	entry.Point(goCacheEntry, func(layers []string) int {
		if err := goCache(layers).serve(os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, "hrun: serving Go's build cache:", err)
			return 1
		}
		return 0
	})
}

// goCache is folders in the format of the go command's build cache. All are read
// in order, and only the first is written.
type goCache []string

// goRequest and goResponse are the messages of go doc cmd/go/internal/cacheprog.
type goRequest struct {
	ID                 int64
	Command            string
	ActionID, OutputID []byte
	BodySize           int64
}

type goResponse struct {
	ID            int64
	Err           string     `json:",omitempty"`
	KnownCommands []string   `json:",omitempty"`
	Miss          bool       `json:",omitempty"`
	OutputID      []byte     `json:",omitempty"`
	Size          int64      `json:",omitempty"`
	Time          *time.Time `json:",omitempty"`
	DiskPath      string     `json:",omitempty"`
}

// serve answers requests until they end.
func (c goCache) serve(in io.Reader, out io.Writer) error {
	requests, responses := json.NewDecoder(bufio.NewReader(in)), json.NewEncoder(out)
	response := goResponse{KnownCommands: []string{"get", "put"}}
	for {
		if err := responses.Encode(response); err != nil {
			return err
		}
		var request goRequest
		if err := requests.Decode(&request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var body []byte
		if request.BodySize > 0 {
			if err := requests.Decode(&body); err != nil {
				return err
			}
		}
		if request.Command == "put" {
			response = c.put(request.ActionID, request.OutputID, body)
		} else {
			response = c.get(request.ActionID)
		}
		response.ID = request.ID
	}
}

// goCacheFile returns the path of an action's entry (kind "a") or an output ("d").
func goCacheFile(layer string, id []byte, kind string) string {
	return filepath.Join(layer, hex.EncodeToString(id[:min(1, len(id))]), hex.EncodeToString(id)+"-"+kind)
}

func (c goCache) get(action []byte) goResponse {
	for _, layer := range c {
		if response, ok := readGoEntry(layer, action); ok {
			return response
		}
	}
	return goResponse{Miss: true}
}

// readGoEntry reports false for an entry that is missing or incomplete, as one is
// while the user's own go command writes it.
func readGoEntry(layer string, action []byte) (goResponse, bool) {
	entry, _ := os.ReadFile(goCacheFile(layer, action, "a"))
	fields := strings.Fields(string(entry))
	if len(fields) != 5 || fields[0] != "v1" {
		return goResponse{}, false
	}
	output, outputErr := hex.DecodeString(fields[2])
	size, sizeErr := strconv.ParseInt(fields[3], 10, 64)
	nanoseconds, timeErr := strconv.ParseInt(fields[4], 10, 64)
	path := goCacheFile(layer, output, "d")
	// A program that go run has cached lies in a folder, and is linked anew.
	info, err := os.Stat(path)
	if errors.Join(outputErr, sizeErr, timeErr, err) != nil || !info.Mode().IsRegular() || info.Size() != size {
		return goResponse{}, false
	}
	return goResponse{OutputID: output, Size: size, Time: new(time.Unix(0, nanoseconds)), DiskPath: path}, true
}

func (c goCache) put(action, output, body []byte) goResponse {
	path := goCacheFile(c[0], output, "d")
	err := replaceFile(path, body)
	if err == nil {
		entry := fmt.Appendf(nil, "v1 %x %x %20d %20d\n", action, output, len(body), time.Now().UnixNano())
		err = replaceFile(goCacheFile(c[0], action, "a"), entry)
	}
	if err != nil {
		return goResponse{Err: err.Error()}
	}
	return goResponse{DiskPath: path}
}

// replaceFile writes a file so that no other go command sees a part of it.
func replaceFile(path string, content []byte) error {
	draft := fmt.Sprint(path, ".", os.Getpid())
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(draft, content, 0o644)); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
