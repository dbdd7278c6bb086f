package main

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"hrun/internal/testenv"
	"hrun/tools/sandbox"
)

// This server listens on every interface, so the test runs again where there is only a loopback.
func TestTheReferenceServerOverHTTP(t *testing.T) {
	const isolated = "HRUN_TEST_ISOLATED"
	needPrograms(t, "mcp-server-everything")
	if os.Getenv(isolated) == "" {
		if err := sandbox.Probe(sandbox.Namespaces); err != nil {
			testenv.Skip(t, err.Error())
		}
		again := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=2m")
		again.Env, again.SysProcAttr = []string{isolated + "=1", "PATH=" + os.Getenv("PATH"), "HRUN_TEST_NO_SKIP=1"}, &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		if out, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	server := exec.CommandContext(t.Context(), "mcp-server-everything", "streamableHttp")
	server.Env, server.SysProcAttr = []string{"PORT=3001", "PATH=" + os.Getenv("PATH")}, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	log, err := server.StderrPipe()
	if err != nil || sandbox.RaiseLoopback() != nil || server.Start() != nil {
		t.Fatal("the server cannot be started")
	}
	for lines := bufio.NewScanner(log); lines.Scan() && !strings.Contains(lines.Text(), "listening"); {
	}
	u := newUser(t, map[string]string{"t.hcl": scripted(withEverything, everything...) + `mcp "ref" { url = "http://127.0.0.1:3001/mcp" }`})
	u.hrun(0, "run", "t.hcl")
	u.wantResults(whatEverythingSays...)
}
