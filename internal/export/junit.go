package export

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"math"
	"strings"

	"hrun/trace"
)

type counts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Skipped  int    `xml:"skipped,attr"`
	// Millis is written as seconds.
	Millis millis `xml:"time,attr"`
}

type millis int64

func (m millis) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%d.%03d", m/1000, m%1000), nil
}

type suite struct {
	counts
	Cases []testCase `xml:"testcase"`
}

type testCase struct {
	Name    string   `xml:"name,attr"`
	Class   string   `xml:"classname,attr"`
	Millis  millis   `xml:"time,attr"`
	Failure *verdict `xml:"failure"`
	Error   *verdict `xml:"error"`
	Skipped *verdict `xml:"skipped"`
	Out     string   `xml:"system-out,omitempty"`
}

type verdict struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// JUnit writes runs as a test report, with a suite for each task file. An instance that was
// never started is skipped, and any other that has no verdict is an error.
func JUnit(w io.Writer, name string, runs []trace.Summary) error {
	all := struct {
		XMLName xml.Name `xml:"testsuites"`
		counts
		Suites []*suite `xml:"testsuite"`
	}{counts: counts{Name: name}}
	byFile := map[string]*suite{}
	for _, run := range runs {
		if byFile[run.File] == nil {
			byFile[run.File] = &suite{counts: counts{Name: run.File}}
			all.Suites = append(all.Suites, byFile[run.File])
		}
		c, s := caseOf(run), byFile[run.File]
		s.Cases = append(s.Cases, c)
		s.add(c)
		all.add(c)
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}

func (n *counts) add(c testCase) {
	n.Tests, n.Millis = n.Tests+1, n.Millis+c.Millis
	switch {
	case c.Failure != nil:
		n.Failures++
	case c.Error != nil:
		n.Errors++
	case c.Skipped != nil:
		n.Skipped++
	}
}

func caseOf(run trace.Summary) testCase {
	c := testCase{Name: run.Task, Class: run.File, Millis: millis(math.Round(run.Seconds * 1000))}
	if run.Run == "" {
		c.Skipped = &verdict{Message: "not started"}
		return c
	}
	c.Out = strings.TrimSpace("hrun show " + run.Run + "\n\n" + run.Answer)
	v := &verdict{Message: cmp.Or(run.Reason, run.Status()), Type: run.Status(), Text: run.Detail}
	for _, check := range run.Checks {
		if check.Status != trace.CheckPassed {
			v.Text = strings.TrimSpace(v.Text + "\n\n" + check.Name + ": " + check.Detail)
		}
	}
	// What does not count in the exit code must not fail a build by this way.
	if run.Outcome == trace.Skipped || run.Optional && !run.Outcome.Succeeded() {
		c.Skipped = v
	} else if !run.IsGraded() {
		c.Error = v
	} else if !run.Outcome.Succeeded() {
		c.Failure = v
	}
	return c
}
