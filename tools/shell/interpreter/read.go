package interpreter

import (
	"io"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
)

// readCommand does the work of a read with an option that the interpreter lacks
// (-d, -n, -N or -t), and returns a command that sets the variables. For any
// other read it returns nil. -t is taken to be long enough.
func readCommand(hc interp.HandlerContext, args []string) []string {
	values, names := map[byte]string{}, args
	for len(names) > 0 && strings.HasPrefix(names[0], "-") {
		flags := names[0][1:]
		for names = names[1:]; flags != ""; {
			flag := flags[0]
			values[flag], flags = "", flags[1:]
			switch {
			case !strings.ContainsRune("adnNpt", rune(flag)):
			case flags != "":
				values[flag], flags = flags, ""
			case len(names) > 0:
				values[flag], names = names[0], names[1:]
			}
		}
	}
	has := func(flag byte) bool { _, ok := values[flag]; return ok }
	if !has('d') && !has('n') && !has('N') && !has('t') {
		return nil
	}
	delimiter := "\n"
	if has('d') {
		delimiter = (values['d'] + "\x00")[:1]
	}
	most, uncounted := strconv.Atoi(values['n'] + values['N'])
	var line []byte
	status := "true"
	// A byte at a time, since the rest belongs to the next command.
	for b := make([]byte, 1); uncounted != nil || len(line) < most; line = append(line, b[0]) {
		if _, err := io.ReadFull(hc.Stdin, b); err != nil {
			status = "false"
			break
		} else if string(b) == delimiter && !has('N') {
			break
		}
	}

	split := func(n int) []string { return expand.ReadFields(&expand.Config{Env: hc.Env}, string(line), n, has('r')) }
	var script []string
	switch {
	case has('a'):
		fields := split(-1)
		for i := range fields {
			fields[i] = quoted(fields[i])
		}
		script = append(script, values['a']+"=("+strings.Join(fields, " ")+")")
	case len(names) == 0:
		script = append(script, "REPLY="+quoted(string(line)))
	default:
		fields := append(split(len(names)), make([]string, len(names))...)
		for i, name := range names {
			script = append(script, name+"="+quoted(fields[i]))
		}
	}
	return []string{"eval", strings.Join(append(script, status), "; ")}
}

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'"'"'`) + "'" }
