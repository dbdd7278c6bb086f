package document_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"hrun/internal/document"
)

// LibreOffice wrote the files in testdata, from texts of our own.
func sample(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// altered returns an archive in which one part is written anew.
func altered(t *testing.T, name, part string, write func(io.Writer)) []byte {
	t.Helper()
	content := sample(t, name)
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	var out bytes.Buffer
	to := zip.NewWriter(&out)
	for i := 0; err == nil && i < len(archive.File); i++ {
		var w io.Writer
		if file := archive.File[i]; file.Name != part {
			err = to.Copy(file)
		} else if w, err = to.Create(part); err == nil {
			write(w)
		}
	}
	if err != nil || to.Close() != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func withPart(t *testing.T, name, part, text string) []byte {
	return altered(t, name, part, func(w io.Writer) { fmt.Fprint(w, text) })
}

// pdfOf returns a page that draws something, with a font F whose glyphs are half as wide as high, and a form X.
func pdfOf(drawing string) []byte {
	stream := func(fields, text string) string {
		return fmt.Sprintf("<<%s/Length %d>>\nstream\n%s\nendstream", fields, len(text), text)
	}
	text, table := "%PDF-1.4\n", "xref\n0 6\n0000000000 65535 f \n"
	for i, object := range []string{
		"<</Type/Catalog/Pages 2 0 R>>", "<</Type/Pages/Kids[3 0 R]/Count 1>>",
		"<</Type/Page/Parent 2 0 R/Contents 4 0 R/Resources<</Font<</F<</Subtype/Type1/Encoding/WinAnsiEncoding>>>>/XObject<</X 5 0 R>>>>>>",
		stream("", drawing), stream("/Subtype/Form", "BT /F 10 Tf 0 -50 Td (in a form) Tj ET"),
	} {
		table += fmt.Sprintf("%010d 00000 n \n", len(text))
		text += fmt.Sprintf("%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Appendf(nil, "%s%strailer\n<</Size 6/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n", text, table, len(text))
}

func TestText(t *testing.T) {
	const sheet = "xl/worksheets/sheet2.xml"
	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"pdf":  {sample(t, "letter.pdf"), "[Page 1 of 2]\nDear Zoë,\nThe first office figs cost 5 €. Yours, Ада\n\n[Page 2 of 2]\n[It has no text, and may be a scan.]\n"},
		"docx": {sample(t, "report.docx"), "# Harvest report\nThe year was good & dry.\n- Figs\n| Fruit | Crates |\n|  | 12 or so |\n\n[Footnotes]\nBut for May.\n"},
		"pptx": {sample(t, "talk.pptx"), "[Slide 1]\nWhy figs\n\n[Notes]\nSpeak slowly.\n\n[Slide 2]\nOne\nTwo\n"},
		"xlsx": {sample(t, "stock.xlsx"), "[Sheet \"Stock\"]\n\"Figs, dried\",,2.5,5\n\n[Row 5]\n2026-03-04,TRUE,007,n/a\n\n[Sheet \"Später\"]\nÄpfel\n"},
		"cells as programs write them": {withPart(t, "stock.xlsx", sheet,
			`<w><row><c t="inlineStr"><is><r><t>a</t></r><r><t>b</t></r></is></c><c><v>0.30000000000000004</v></c><c r="D1"><f>B1*2</f></c><c s="1"><v>46085.5</v></c></row></w>`),
			"\nab,0.3,,=B1*2,2026-03-04 12:00:00\n"},
		"glyphs placed one by one": {pdfOf("BT /F 10 Tf (a) Tj 5 0 Td (b) Tj 9 0 Td [(c) 20 (d) -400 (e)] TJ 12 TL (f) ' ET /X Do"), "\nab cd e\nf\nin a form\n"},
	} {
		if got, err := document.Text(t.Context(), c.content); err != nil || !strings.HasSuffix(got, c.want) || !document.MayBe(c.content) {
			t.Errorf("%s: %v\n%s", name, err, got)
		}
	}
}

func TestWhatCannotBeReadIsRefused(t *testing.T) {
	whole := sample(t, "letter.pdf")
	for want, contents := range map[string][][]byte{
		"it is damaged": {
			whole[:len(whole)/2], sample(t, "report.docx")[:900], withPart(t, "report.docx", "word/document.xml", "<d><p><t>half"),
			withPart(t, "stock.xlsx", "xl/worksheets/sheet2.xml", "<w><row/><row>"), withPart(t, "stock.xlsx", "xl/sharedStrings.xml", "<sst/>"),
		},
		"no DOCX, XLSX or PPTX": {withPart(t, "report.docx", "_rels/.rels", "<r/>")},
		"at most 64 MiB":        {append(whole, make([]byte, document.MaxBytes)...)},
		"more than 32 MiB of text": {altered(t, "report.docx", "word/document.xml", func(w io.Writer) {
			fmt.Fprint(w, "<d>", strings.Repeat("<p><t>"+strings.Repeat("a", 1<<20)+"</t></p>", 33), "</d>")
		})},
	} {
		for i, content := range contents {
			if got, err := document.Text(t.Context(), content); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s, %d: %v, %.100q", want, i, err, got)
			}
		}
	}
}
