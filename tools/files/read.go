package files

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"hrun/internal/document"
	"hrun/internal/plural"

	"hrun/internal/mask"
	"hrun/internal/picture"
	"hrun/tools"
	"hrun/tools/files/text"
)

type readArgs struct {
	Path   string `json:"path"`
	Offset int    `json:"offset,omitempty" doc:"First line, from 1"`
	Limit  int    `json:"limit,omitempty" doc:"Number of lines"`
}

func read(ctx context.Context, files tools.Files, args readArgs) (tools.Result, error) {
	file, info, err := open(files, args.Path)
	if err != nil {
		return tools.Result{}, err
	}
	defer file.Close()
	return Show(ctx, args.Path, file, info.Size(), args.Offset, args.Limit)
}

// Show returns what has a name and a size as a model gets it: an image, or so many lines of its text from the one at offset.
func Show(ctx context.Context, name string, from io.Reader, size int64, offset, limit int) (tools.Result, error) {
	if offset < 0 || limit < 0 {
		return tools.Result{}, errors.New("offset and limit cannot be negative: offset is the first line, from 1, and limit a number of lines")
	}
	content := bufio.NewReaderSize(text.NewReader(from), text.SniffBytes)
	head, err := content.Peek(text.SniffBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return tools.Result{}, err
	}
	if len(head) == 0 {
		return tools.Result{Text: "[The file is empty.]"}, nil
	}
	if picture.Is(head) {
		return readImage(name, content, size)
	}
	if document.MayBe(head) {
		if content, err = readDocument(ctx, content, size); err != nil {
			return tools.Result{}, fmt.Errorf("%s cannot be shown: %w", name, err)
		}
	} else if text.Binary(head) {
		return tools.Result{}, fmt.Errorf("%s is a binary file (%s, %s): only text, PDF, DOCX, XLSX, PPTX, and PNG, JPEG, GIF, WebP, BMP and TIFF images can be shown",
			name, http.DetectContentType(head), plural.Count(int(size), "byte"))
	}

	p := page{first: max(offset, 1), limit: limit}
	if err := p.fill(ctx, content); err != nil {
		return tools.Result{}, err
	}
	if p.first > p.total {
		return tools.Result{}, fmt.Errorf("offset %d is past the end: %s has %s", p.first, name, plural.Count(p.total, "line"))
	}
	return tools.Result{Text: p.label() + p.text.String()}, nil
}

func readDocument(ctx context.Context, content io.Reader, size int64) (*bufio.Reader, error) {
	if size > document.MaxBytes {
		return nil, document.ErrTooLarge
	}
	data, err := io.ReadAll(io.LimitReader(content, size))
	if err != nil {
		return nil, err
	}
	text, err := document.Text(ctx, data)
	return bufio.NewReader(strings.NewReader(cmp.Or(text, "[It has no text.]"))), err
}

// page is the part of a file that one read shows.
type page struct {
	first, limit int

	text         strings.Builder
	lines, total int
	full         bool
	// replaced is set if text stands for bytes that are not UTF-8.
	replaced bool
	// cutFrom is the length of the page's only line, if text is just its start.
	cutFrom int
}

// fill reads to the end, since the label counts the lines, but keeps no more
// than a page.
func (p *page) fill(ctx context.Context, content *bufio.Reader) error {
	var line []byte
	length := 0
	for {
		part, err := content.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		if err != nil && !more && !errors.Is(err, io.EOF) {
			return err
		}
		wanted := !p.full && p.total+1 >= p.first
		if wanted && len(line) <= maxBodyBytes {
			line = append(line, part...)
		}
		length += len(part)
		if !more && length > 0 {
			if wanted {
				p.add(string(line), length)
			}
			p.total++
			line, length = line[:0], 0
		}
		if err != nil && !more {
			return nil
		}
		if (more || p.total%4096 == 0) && ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// add takes a line, or the start of one of the given length.
func (p *page) add(line string, length int) {
	shown := text.Shown(line)
	if len(line) < length || p.text.Len()+len(shown) > maxBodyBytes {
		p.full = true
		if p.lines > 0 {
			return
		}
		line = text.Head(line, maxBodyBytes)
		shown, p.cutFrom = text.Head(text.Shown(line), maxBodyBytes)+mask.Cut, length
	}
	p.replaced = p.replaced || !utf8.ValidString(line)
	p.text.WriteString(shown)
	p.lines++
	p.full = p.full || p.lines == p.limit
}

// label is empty only if the page is the file's whole text.
func (p *page) label() string {
	var notes []string
	last := p.first + p.lines - 1
	switch {
	case p.cutFrom > 0:
		notes = append(notes, fmt.Sprintf("Only the start of line %d of %d, which has %d bytes; grep shows other parts of it.",
			p.first, p.total, p.cutFrom))
	case p.lines < p.total:
		notes = append(notes, fmt.Sprintf("Lines %d-%d of %d.", p.first, last, p.total))
	}
	if last < p.total {
		notes = append(notes, fmt.Sprintf("Read on with offset %d.", last+1))
	}
	if p.replaced {
		notes = append(notes, "Bytes that are not UTF-8 are shown as \uFFFD; edit keeps them.")
	}
	if len(notes) == 0 {
		return ""
	}
	return "[" + strings.Join(notes, " ") + "]\n"
}
