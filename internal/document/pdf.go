package document

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"strings"

	"github.com/ledongthuc/pdf"
	"golang.org/x/text/unicode/norm"
)

// A PDF has no lines or words, only glyphs at places. The library parses it and decodes the glyphs, but its
// own layout knows neither the widths of two-byte fonts nor text inside forms, which browsers and Word both write.

func readPDF(content []byte, out *page) error {
	file, err := pdf.NewReader(bytes.NewReader(content), int64(len(content)))
	if errors.Is(err, pdf.ErrInvalidPassword) {
		return errors.New("it needs a password")
	} else if err != nil {
		return damaged(err)
	}
	fonts := map[string]*font{}
	for number, count := 1, file.NumPage(); number <= count; number++ {
		out.part("Page %d of %d", number, count)
		sheet, before := file.Page(number), out.size
		t := &typesetter{out: out, fonts: fonts, graphics: graphics{space: identity, font: new(font)}}
		t.draw(sheet.V.Key("Contents"), sheet.Resources(), 0)
		if t.endLine(); out.size == before {
			out.line("[It has no text, and may be a scan.]")
		}
	}
	return nil
}

// matrix is a transformation, with its six numbers as a PDF writes them.
type matrix [6]float64

var identity = matrix{1, 0, 0, 1, 0, 0}

func (m matrix) then(n matrix) matrix {
	return matrix{m[0]*n[0] + m[1]*n[2], m[0]*n[1] + m[1]*n[3], m[2]*n[0] + m[3]*n[2], m[2]*n[1] + m[3]*n[3], m[4]*n[0] + m[5]*n[2] + n[4], m[4]*n[1] + m[5]*n[3] + n[5]}
}

func (m matrix) moved(x, y float64) matrix { return matrix{1, 0, 0, 1, x, y}.then(m) }

type font struct {
	encoding pdf.TextEncoding
	// widths go by code, in thousandths of the size. A code has two bytes if wide is set.
	widths map[int]float64
	usual  float64
	wide   bool
}

func fontOf(v pdf.Value) *font {
	f := &font{encoding: (&pdf.Font{V: v}).Encoder(), widths: map[int]float64{}, usual: 500, wide: v.Key("Subtype").Name() == "Type0"}
	list := func(first int, widths pdf.Value) {
		scale := cmp.Or(1000*v.Key("FontMatrix").Index(0).Float64(), 1)
		for i := range widths.Len() {
			f.widths[first+i] = scale * widths.Index(i).Float64()
		}
	}
	if list(int(v.Key("FirstChar").Int64()), v.Key("Widths")); !f.wide {
		return f
	}
	inner := v.Key("DescendantFonts").Index(0)
	f.usual = cmp.Or(inner.Key("DW").Float64(), 1000)
	for w, i := inner.Key("W"), 0; i < w.Len(); i += 2 {
		first, next := int(w.Index(i).Int64()), w.Index(i+1)
		if list(first, next); next.Kind() != pdf.Array {
			for code := max(first, 0); code <= min(int(next.Int64()), math.MaxUint16); code++ {
				f.widths[code] = w.Index(i + 2).Float64()
			}
			i++
		}
	}
	return f
}

// graphics is what the operators q and Q save and restore.
type graphics struct {
	space                             matrix
	font                              *font
	size, leading, letterGap, wordGap float64
}

// typesetter turns a page's glyphs into lines, in the order in which they are drawn.
type typesetter struct {
	out   *page
	fonts map[string]*font
	graphics
	// pen and lineStart are in the page's own space, and last is where on paper the text so far ends.
	pen, lineStart, last matrix
	line                 strings.Builder
}

func (t *typesetter) draw(stream, resources pdf.Value, depth int) {
	const deepest = 8
	if stream.IsNull() || depth > deepest {
		return
	}
	var saved []graphics
	named := map[string]*font{}
	pdf.Interpret(stream, func(stack *pdf.Stack, op string) {
		var args [6]pdf.Value
		var n matrix
		for stack.Len() > 0 {
			i := min(stack.Len(), len(args)) - 1
			args[i] = stack.Pop()
			n[i] = args[i].Float64()
		}
		switch op {
		case "q":
			saved = append(saved, t.graphics)
		case "Q":
			if last := len(saved) - 1; last >= 0 {
				t.graphics, saved = saved[last], saved[:last]
			}
		case "cm":
			t.space = n.then(t.space)
		case "Tf":
			name := args[0].Name()
			if named[name] == nil {
				named[name] = t.load(resources.Key("Font").Key(name))
			}
			t.font, t.size = named[name], n[1]
		case "Do":
			if form, outer := resources.Key("XObject").Key(args[0].Name()), t.graphics; form.Key("Subtype").Name() == "Form" {
				own := form.Key("Resources")
				if own.IsNull() {
					own = resources
				}
				t.draw(form, own, depth+1)
				t.graphics = outer
			}
		default:
			t.write(op, args, n)
		}
	})
}

func (t *typesetter) load(v pdf.Value) *font {
	key := v.String()
	if t.fonts[key] == nil {
		t.fonts[key] = fontOf(v)
	}
	return t.fonts[key]
}

// write carries out the operators that place and show text. n has the arguments as numbers.
func (t *typesetter) write(op string, args [6]pdf.Value, n matrix) {
	start := func(at matrix) { t.pen, t.lineStart = at, at }
	switch op {
	case "BT":
		start(identity)
	case "Tm":
		start(n)
	case "TD":
		t.leading = -n[1]
		fallthrough
	case "Td":
		start(t.lineStart.moved(n[0], n[1]))
	case "TL":
		t.leading = n[0]
	case "Tc":
		t.letterGap = n[0]
	case "Tw":
		t.wordGap = n[0]
	case "T*", "'", `"`:
		start(t.lineStart.moved(0, -t.leading))
		t.show(args[0].RawString() + args[2].RawString())
	case "Tj":
		t.show(args[0].RawString())
	case "TJ":
		for i := range args[0].Len() {
			item := args[0].Index(i)
			t.pen = t.pen.moved(-item.Float64()/1000*t.size, 0)
			t.show(item.RawString())
		}
	}
}

func (t *typesetter) show(codes string) {
	if codes == "" || t.font.encoding == nil {
		return
	}
	// The gap since the last glyph is measured along the line and across it, in sizes of the font.
	at := t.pen.then(t.space)
	dx, dy, unit := at[4]-t.last[4], at[5]-t.last[5], (at[0]*at[0]+at[1]*at[1])*math.Abs(t.size)
	along, across := (dx*at[0]+dy*at[1])/unit, (dy*at[0]-dx*at[1])/unit
	text := t.font.encoding.Decode(codes)
	if math.Abs(across) > 0.6 {
		t.endLine()
	} else if (along > 0.15 || along < -2) && !strings.HasSuffix(t.line.String(), " ") && !strings.HasPrefix(text, " ") {
		t.line.WriteByte(' ')
	}
	for _, r := range text {
		if r >= 'ﬀ' && r <= 'ﬆ' { // Ligatures, which no search would find.
			t.line.WriteString(norm.NFKC.String(string(r)))
		} else {
			t.line.WriteRune(r)
		}
	}
	for i := 0; i < len(codes); i++ {
		code, gap := int(codes[i]), t.letterGap
		if t.font.wide && i+1 < len(codes) {
			code, i = code<<8|int(codes[i+1]), i+1
		} else if code == ' ' {
			gap += t.wordGap
		}
		t.pen = t.pen.moved(cmp.Or(t.font.widths[code], t.font.usual)/1000*t.size+gap, 0)
	}
	t.last = t.pen.then(t.space)
}

func (t *typesetter) endLine() {
	if text := strings.TrimSpace(t.line.String()); text != "" {
		t.out.line(text)
	}
	t.line.Reset()
}
