package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"hrun/internal/document"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"hrun/adapters"
	"hrun/eval/plan"
	"hrun/internal/picture"
	"hrun/lang"
	"hrun/trace/patch"
)

const (
	maxAttachments     = 20
	maxAttachmentBytes = 64 << 20
)

// attachments resolves and checks the files that go with a prompt.
func (u *unit) attachments(f field) []plan.Attachment {
	var all []plan.Attachment
	items := f.items()
	if len(items) > maxAttachments {
		u.invalid(f, "A prompt can have at most %d attachments.", maxAttachments)
		return nil
	}
	for _, item := range items {
		if !item.known() {
			continue
		}
		path, err := u.resolve(item)
		a := plan.Attachment{Name: filepath.Base(item.text()), Path: path}
		if err == nil {
			a.Hash, err = attach(u.Disk, a, new(adapters.Message))
		}
		if err != nil {
			u.invalid(item, "%q cannot be attached: %v.", item.text(), lang.Cause(err))
		}
		all = append(all, a)
	}
	return all
}

// Prompt returns an agent's first message, with its attachments.
func Prompt(text string, attachments []plan.Attachment) (*adapters.Message, error) {
	message := &adapters.Message{Role: adapters.User, Text: text}
	for _, a := range attachments {
		if hash, err := attach(lang.OS{}, a, message); err != nil {
			return nil, fmt.Errorf("%s cannot be attached: %w", a.Path, err)
		} else if hash != a.Hash {
			return nil, fmt.Errorf("%s has changed since the task was read", a.Path)
		}
	}
	return message, nil
}

func contentOf(disk lang.Disk, a plan.Attachment) ([]byte, error) {
	unfit := fmt.Errorf("it is not a file of at most %d MiB", maxAttachmentBytes>>20)
	if kind, err := disk.Kind(a.Path); err != nil || !kind.IsRegular() {
		return nil, cmp.Or(err, unfit)
	}
	file, err := disk.Open(a.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxAttachmentBytes+1))
	if err != nil || len(content) > maxAttachmentBytes {
		return nil, cmp.Or(err, unfit)
	}
	return content, nil
}

// attach adds a file to a message, and returns the hash of its content.
func attach(disk lang.Disk, a plan.Attachment, to *adapters.Message) (string, error) {
	content, err := contentOf(disk, a)
	if err != nil {
		return "", err
	}
	image, about, err := picture.Fit(content)
	switch {
	case err == nil:
		to.Images = append(to.Images, image)
		to.Text += fmt.Sprintf("\n\n[Image %d is %s: %s]", len(to.Images), a.Name, about)
	case !errors.Is(err, picture.ErrNotImage):
		return "", err
	default:
		text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(content))
		if document.MayBe(content) {
			if text, err = document.Text(context.Background(), content); err != nil {
				return "", err
			}
		} else if err != nil || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return "", errors.New("it is no image, UTF-8 text, PDF, DOCX, XLSX or PPTX")
		}
		to.Text += fmt.Sprintf("\n\n[The file %s follows.]\n%s\n[End of %[1]s.]", a.Name, strings.TrimRight(strings.ReplaceAll(text, "\r\n", "\n"), "\n"))
	}
	return patch.Sum(content), nil
}

// Content returns that of a file which a plan names, unless it has changed since.
func Content(a plan.Attachment) ([]byte, error) {
	content, err := contentOf(lang.OS{}, a)
	if err == nil && patch.Sum(content) != a.Hash {
		err = errors.New("it has changed since the task was read")
	}
	return content, err
}
