package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const adminToken = "the-admin-token-of-the-chaos-trial"

// An instance is a process of the service. It keeps its address and its log when it is started again.
type instance struct {
	command      []string
	address, log string
	cmd          *exec.Cmd
	ended        context.Context // is done once the process has
}

func (p *instance) start(ctx context.Context) error {
	log, err := os.OpenFile(p.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(p.command[0], append(p.command[1:], "--addr", p.address)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "POLLEN_ADMIN_TOKEN="+adminToken, "GORACE=halt_on_error=1"), log
	if err := cmd.Start(); err != nil {
		return err
	}
	ended, end := context.WithCancel(context.Background())
	p.cmd, p.ended = cmd, ended
	go func() {
		_ = cmd.Wait() // kill looks at how it ended
		end()
	}()
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	defer context.AfterFunc(ended, giveUp)()
	return persist(ctx, func() error { return p.ask("GET", "/readyz", "", nil) })
}

// kill fails if the process had already ended by itself.
func (p *instance) kill() error {
	if p.cmd == nil {
		return nil
	}
	cmd := p.cmd
	p.cmd = nil
	_ = cmd.Process.Kill() // it may have ended
	<-p.ended.Done()
	if cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL {
		return nil
	}
	return fmt.Errorf("an instance has ended by itself (%v); see %s", cmd.ProcessState, p.log)
}

// checkLog fails if the instance has caught a bug of its own, which it survives.
func (p *instance) checkLog() error {
	log, err := os.ReadFile(p.log)
	if _, report, found := strings.Cut(string(log), `msg="a bug `); found {
		line, _, _ := strings.Cut(report, "\n")
		return fmt.Errorf("%s reports that a bug %s", p.log, line)
	}
	return err
}

// A sender gives up on a frozen instance and sends again, which makes more duplicates.
var client = &http.Client{Timeout: 10 * time.Second}

func (p *instance) ask(method, path, lines string, into any) error {
	request, err := http.NewRequest(method, "http://"+p.address+path, strings.NewReader(lines))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+adminToken)
	request.Header.Set("Content-Type", "application/x-ndjson")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s", method, path, body)
	case err != nil || into == nil:
		return err
	}
	return json.Unmarshal(body, into)
}
