package document

import (
	"encoding/csv"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// richText is a string of a workbook, which may be in pieces.
type richText struct {
	Whole  string   `xml:"t"`
	Pieces []string `xml:"r>t"`
}

func (t richText) String() string { return t.Whole + strings.Join(t.Pieces, "") }

// workbook is what its sheets refer to.
type workbook struct {
	Sheets   []reference `xml:"sheets>sheet"`
	Settings struct {
		From1904 bool `xml:"date1904,attr"`
	} `xml:"workbookPr"`
	Strings []richText `xml:"si"`
	Formats []struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	} `xml:"numFmts>numFmt"`
	Styles []struct {
		Format int `xml:"numFmtId,attr"`
	} `xml:"cellXfs>xf"`
	// dates holds the formats that show a number as a date or a time.
	dates map[int]bool
}

type cell struct {
	Name   string   `xml:"r,attr"`
	Type   string   `xml:"t,attr"`
	Style  uint     `xml:"s,attr"`
	Value  string   `xml:"v"`
	Sum    string   `xml:"f"`
	Inline richText `xml:"is"`
}

// sheets writes each as CSV, with the values that were last calculated.
func (o office) sheets(main string) error {
	book := &workbook{dates: map[int]bool{}}
	parts, err := o.related(main, "worksheet")
	err = errors.Join(err, o.decode(main, into(book)))
	for _, kind := range []string{"sharedStrings", "styles"} {
		shared, _ := o.related(main, kind) // That has failed above, if at all.
		for _, r := range shared {
			err = errors.Join(err, o.decode(r.Target, into(book)))
		}
	}
	for _, id := range []int{14, 15, 16, 17, 18, 19, 20, 21, 22, 27, 30, 31, 32, 33, 36, 45, 47, 50, 57, 58} {
		book.dates[id] = true
	}
	literals := regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^]]*\]|(?i:general)`)
	for _, f := range book.Formats {
		// One with [h] is a span of time, which stays a number of days.
		book.dates[f.ID] = strings.ContainsAny(literals.ReplaceAllString(f.Code, ""), "ymdhsYMDHS") && !strings.Contains(strings.ToLower(f.Code), "[h")
	}
	for i := 0; i < len(book.Sheets) && err == nil; i++ {
		if part := book.Sheets[i].in(parts); part != "" { // Otherwise it is a chart.
			o.out.part("Sheet %q", book.Sheets[i].Name)
			err = o.decode(part, func(d *xml.Decoder) error { return book.rows(d, o.out) })
		}
	}
	return err
}

// rows writes those that have a value, and the number of each that follows a gap.
func (b *workbook) rows(d *xml.Decoder, out *page) error {
	var line strings.Builder
	table, number, written := csv.NewWriter(&line), 0, 0
	for {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		var row struct {
			Number int    `xml:"r,attr"`
			Cells  []cell `xml:"c"`
		}
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == "row" {
			err = d.DecodeElement(&row, &start)
			number = max(row.Number, number+1)
		}
		var values []string
		for i, column := 0, 0; i < len(row.Cells) && err == nil; i++ {
			var text string
			column = max(columnOf(row.Cells[i].Name), column+1)
			if text, err = b.valueOf(row.Cells[i]); text != "" {
				values = append(append(values, make([]string, column-1-len(values))...), text)
			}
		}
		if err != nil {
			return err
		} else if len(values) == 0 {
			continue
		} else if number > written+1 {
			out.part("Row %d", number)
		}
		_ = table.WriteAll([][]string{values}) // A builder does not fail.
		out.line(strings.TrimSuffix(line.String(), "\n"))
		line.Reset()
		written = number
	}
}

// columnOf counts from 1.
func columnOf(name string) (column int) {
	for i := 0; i < min(len(name), 3) && name[i] >= 'A' && name[i] <= 'Z'; i++ {
		column = 26*column + int(name[i]-'A') + 1
	}
	return column
}

func (b *workbook) valueOf(c cell) (string, error) {
	number, err := strconv.ParseFloat(c.Value, 64)
	switch {
	case c.Type == "inlineStr":
		return c.Inline.String(), nil
	case c.Value == "" && c.Sum != "" && c.Type != "str":
		return "=" + c.Sum, nil // It has never been calculated.
	case c.Type == "s" && c.Value != "":
		if i, err := strconv.Atoi(c.Value); err == nil && i >= 0 && i < len(b.Strings) {
			return b.Strings[i].String(), nil
		}
		return "", fmt.Errorf("the text of cell %s is missing", c.Name)
	case c.Type == "b":
		return map[string]string{"0": "FALSE", "1": "TRUE"}[c.Value], nil
	case err != nil || c.Type != "" && c.Type != "n":
		return c.Value, nil //nolint:nilerr // It is no number.
	case c.Style < uint(len(b.Styles)) && b.dates[b.Styles[c.Style].Format] && number >= 0 && number < 3e6:
		return b.dateOf(number), nil
	}
	// Spreadsheets keep 15 digits, and what follows those is noise.
	number, _ = strconv.ParseFloat(strconv.FormatFloat(number, 'g', 15, 64), 64)
	return strconv.FormatFloat(number, 'f', -1, 64), nil
}

func (b *workbook) dateOf(days float64) string {
	first := time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
	if b.Settings.From1904 {
		first = time.Date(1904, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	at := time.Unix(first.Unix()+int64(math.Round(days*24*60*60)), 0).UTC()
	if days < 1 {
		return at.Format(time.TimeOnly)
	}
	return strings.TrimSuffix(at.Format(time.DateTime), " 00:00:00")
}
