package document

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// relationship leads from one part of an Office file to another.
type relationship struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

type office struct {
	*zip.Reader
	out *page
}

func readOffice(archive *zip.Reader, out *page) error {
	o := office{archive, out}
	main, err := o.related("", "officeDocument")
	switch {
	case err != nil:
		return damaged(err)
	case len(main) == 0:
	case path.Dir(main[0].Target) == "word":
		return damaged(o.withRelated(main[0].Target, "header", "footer", "footnotes", "endnotes", "comments"))
	case path.Dir(main[0].Target) == "ppt":
		return damaged(o.slides(main[0].Target))
	case path.Dir(main[0].Target) == "xl":
		return damaged(o.sheets(main[0].Target))
	}
	return errors.New("it is a ZIP archive, and no DOCX, XLSX or PPTX")
}

func (o office) decode(part string, do func(*xml.Decoder) error) error {
	file, err := o.Open(part)
	if err != nil {
		return err
	}
	defer file.Close()
	return do(xml.NewDecoder(file))
}

func into[T any](value *T) func(*xml.Decoder) error {
	return func(d *xml.Decoder) error { return d.Decode(value) }
}

// reference is an element that names a part by the id of a relationship.
type reference struct {
	Name  string     `xml:"name,attr"`
	Attrs []xml.Attr `xml:",any,attr"`
}

// in returns the part, or "" if it is none of some.
func (r reference) in(parts []relationship) string {
	for _, attr := range r.Attrs {
		if i := slices.IndexFunc(parts, func(p relationship) bool { return p.ID == attr.Value }); i >= 0 && attr.Name.Local == "id" && attr.Name.Space != "" {
			return parts[i].Target
		}
	}
	return ""
}

// related returns a part's relationships of a kind, with their targets named from the top.
func (o office) related(part, kind string) (found []relationship, err error) {
	dir, name := path.Split(part)
	var list struct {
		All []relationship `xml:"Relationship"`
	}
	if err := o.decode(dir+"_rels/"+name+".rels", into(&list)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, r := range list.All {
		if !path.IsAbs(r.Target) {
			r.Target = path.Join("/", dir, r.Target)
		}
		if r.Target = r.Target[1:]; path.Base(r.Type) == kind {
			found = append(found, r)
		}
	}
	return found, nil
}

// withRelated writes a part, and then those of some kinds that it leads to.
func (o office) withRelated(part string, kinds ...string) error {
	if err := o.paragraphs(part, ""); err != nil {
		return err
	}
	for _, kind := range kinds {
		others, err := o.related(part, kind)
		for i := 0; i < len(others) && err == nil; i++ {
			err = o.paragraphs(others[i].Target, strings.TrimSuffix(kind, "Slide"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (o office) slides(main string) error {
	var deck struct {
		Slides []reference `xml:"sldIdLst>sldId"`
	}
	slides, err := o.related(main, "slide")
	err = errors.Join(err, o.decode(main, into(&deck)))
	for i := 0; i < len(deck.Slides) && err == nil; i++ {
		o.out.part("Slide %d", i+1)
		err = o.withRelated(deck.Slides[i].in(slides), "notesSlide")
	}
	return err
}

// paragraphs writes the text of a part, with a label before any. Word and PowerPoint have the same names for what matters here.
func (o office) paragraphs(part, label string) error {
	var line strings.Builder
	var open []string
	tables := 0
	end := func() {
		if text := strings.TrimSpace(line.String()); text != "" {
			if label != "" {
				o.out.part("%s", strings.ToUpper(label[:1])+label[1:])
			}
			label = ""
			o.out.line(text)
		}
		line.Reset()
	}
	return o.decode(part, func(d *xml.Decoder) error {
		for {
			token, err := d.Token()
			switch t := token.(type) {
			case xml.StartElement:
				switch name := t.Name.Local; name {
				case "Fallback", "del", "moveFrom", "pPrChange", "tabs", "tabLst":
					err = d.Skip() // A second copy, what has been struck out, or settings.
				case "tbl":
					tables++
					fallthrough
				default:
					open = append(open, name)
					line.WriteString(markOf(t, tables > 0))
				}
			case xml.CharData:
				if len(open) > 0 && open[len(open)-1] == "t" {
					line.Write(t)
				}
			case xml.EndElement:
				switch open = open[:len(open)-1]; {
				case t.Name.Local == "tbl":
					tables--
				case t.Name.Local == "tr" && tables == 1:
					line.WriteString("|")
					end()
				case t.Name.Local == "p" && tables > 0:
					line.WriteString(" ")
				case t.Name.Local == "p":
					end()
				}
			}
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
	})
}

// markOf returns the text for which an element stands by itself, as in Markdown.
func markOf(e xml.StartElement, inTable bool) string {
	switch name := e.Name.Local; {
	case name == "tc":
		return "| "
	case name == "tab" || inTable && (name == "br" || name == "cr"):
		return "\t"
	case name == "br" || name == "cr":
		return "\n"
	case name == "noBreakHyphen":
		return "-"
	case name == "numPr":
		return "- "
	case name == "pStyle" && len(e.Attr) == 1 && !inTable:
		if level, is := strings.CutPrefix(e.Attr[0].Value, "Heading"); is && len(level) == 1 && level >= "1" && level <= "9" {
			return strings.Repeat("#", int(level[0]-'0')) + " "
		}
	}
	return ""
}
