package eval

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"hrun/adapters"
	"hrun/eval/plan"
	"hrun/internal/picture"
	"hrun/lang"
	"hrun/lang/funcs"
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
		path, err := u.functions(item.at()).Resolve(item.text())
		if refusal := funcs.Refuse(item.text(), path); refusal != nil {
			err = refusal
		}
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

// attach adds a file to a message, and returns the hash of its content.
func attach(disk lang.Disk, a plan.Attachment, to *adapters.Message) (string, error) {
	unfit := fmt.Errorf("it is not a file of at most %d MiB", maxAttachmentBytes>>20)
	if kind, err := disk.Kind(a.Path); err != nil || !kind.IsRegular() {
		return "", cmp.Or(err, unfit)
	}
	file, err := disk.Open(a.Path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxAttachmentBytes+1))
	if err != nil || len(content) > maxAttachmentBytes {
		return "", cmp.Or(err, unfit)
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
		if err != nil || !utf8.ValidString(text) || strings.ContainsRune(text, 0) || strings.HasPrefix(text, "%PDF-") {
			return "", errors.New("it is neither an image nor UTF-8 text; convert a PDF or an office file to one of those")
		}
		to.Text += fmt.Sprintf("\n\n[The file %s follows.]\n%s\n[End of %[1]s.]", a.Name, strings.TrimRight(strings.ReplaceAll(text, "\r\n", "\n"), "\n"))
	}
	return patch.Sum(content), nil
}
