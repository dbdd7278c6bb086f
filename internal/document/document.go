// Package document gives the text of PDF, DOCX, XLSX and PPTX files, and of web pages.
//
// A damaged file can make a parser loop or take all memory, and a goroutine cannot
// be stopped. So each file is read by a process of its own, which is hrun's binary again.
package document

import (
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"hrun/internal/entry"
)

const (
	// MaxBytes bounds a file, and maxText its text.
	MaxBytes = 64 << 20
	maxText  = 32 << 20
	// These bound the process.
	maxMemory = 1 << 30
	maxTime   = time.Minute

	entryName = "__hrun-document"
	// refused is the status with which it gives a reason.
	refused = 3

	pdfMark, zipMark = "%PDF-", "PK\x03\x04"
)

// ErrTooLarge is the error of a file past [MaxBytes].
var ErrTooLarge = fmt.Errorf("a document may have at most %d MiB", MaxBytes>>20)

func init() { entry.Point(entryName, serve) }

// MayBe reports whether a file that starts so could be a document. Any ZIP archive could.
func MayBe(head []byte) bool {
	return bytes.HasPrefix(head, []byte(pdfMark)) || bytes.HasPrefix(head, []byte(zipMark))
}

type reading struct {
	of   [sha256.Size]byte
	args []string
	text string
}

// latest is kept since a long text is asked for a page at a time, and an attachment by each instance of a task.
var latest atomic.Pointer[reading]

// Text returns a document's. The error says, after the file's name and a colon, why there is none.
func Text(ctx context.Context, content []byte) (string, error) { return read(ctx, content) }

// Markdown is [Text] for HTML in UTF-8, whose links go from an address.
func Markdown(ctx context.Context, content []byte, address string) (string, error) {
	return read(ctx, content, address)
}

func read(ctx context.Context, content []byte, args ...string) (string, error) {
	if len(content) > MaxBytes {
		return "", ErrTooLarge
	}
	sum := sha256.Sum256(content)
	if known := latest.Load(); known != nil && known.of == sum && slices.Equal(known.args, args) {
		return known.text, nil
	}
	timed, stop := context.WithTimeout(ctx, maxTime)
	defer stop()
	cmd := exec.CommandContext(timed, entry.Self(), append([]string{entryName}, args...)...)
	cmd.Stdin, cmd.Env = bytes.NewReader(content), []string{}
	text, err := cmd.Output()
	switch exit := new(exec.ExitError); {
	case err == nil:
		latest.Store(&reading{sum, args, string(text)})
		return string(text), nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case timed.Err() != nil:
		return "", fmt.Errorf("reading it takes more than %v", maxTime)
	case !errors.As(err, &exit):
		return "", err
	case exit.ExitCode() == refused:
		return "", fmt.Errorf("%.300s", exit.Stderr)
	}
	return "", fmt.Errorf("it is damaged, or reading it takes more than %d GiB of memory", maxMemory>>30)
}

// serve is the process: it reads a file from its input, and prints the text. An argument makes that a web page at this address.
func serve(args []string) int {
	// The bound on processor time ends it even if hrun has died.
	for resource, most := range map[int]uint64{syscall.RLIMIT_DATA: maxMemory, syscall.RLIMIT_CPU: uint64(4 * maxTime / time.Second)} {
		_ = syscall.Setrlimit(resource, &syscall.Rlimit{Cur: most, Max: most}) // It fails where there is a lower one.
	}
	out := &page{to: bufio.NewWriter(os.Stdout)}
	os.Stdout = nil // The PDF library prints remarks.
	content, err := io.ReadAll(os.Stdin)
	if err == nil {
		err = extract(content, args, out)
	}
	if err = errors.Join(err, out.to.Flush()); err != nil {
		fmt.Fprint(os.Stderr, err)
		return refused
	}
	return 0
}

// page collects a document's text.
type page struct {
	to   *bufio.Writer
	size int
}

var errTooLong = fmt.Errorf("it has more than %d MiB of text", maxText>>20)

// line adds one. Past the limit it panics, to leave the libraries' callbacks.
func (p *page) line(text string) {
	if p.size += len(text) + 1; p.size > maxText {
		panic(errTooLong)
	}
	_, _ = p.to.WriteString(strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "") + "\n") // Flush has any error.
}

// part begins a page, sheet or slide.
func (p *page) part(format string, args ...any) {
	if p.size > 0 {
		p.line("")
	}
	p.line("[" + fmt.Sprintf(format, args...) + "]")
}

func extract(content []byte, args []string, out *page) (err error) {
	defer func() {
		if cause := recover(); out.size > maxText {
			err = errTooLong
		} else if cause != nil {
			err = damaged(fmt.Errorf("%v", cause))
		}
	}()
	if len(args) > 0 {
		return readHTML(content, args[0], out)
	} else if bytes.HasPrefix(content, []byte(pdfMark)) {
		return readPDF(content, out)
	}
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return damaged(err)
	}
	return readOffice(archive, out)
}

func damaged(err error) error {
	if err != nil {
		err = fmt.Errorf("it is damaged, or in a form that hrun cannot read (%w)", err)
	}
	return err
}
