package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

//go:embed project
var project embed.FS

// topics are in the order in which a story's events are sent.
var topics = []string{"events", "replies"}

// stacks names the servers of each kind of site. With any server, a site has three instances.
var stacks = map[string][]string{"sqlite": nil, "postgres": {"postgres"}, "kafka": {"postgres", "kafka"}}

// A site is one installation of Pollen, with all that it talks to.
type site struct {
	instances []*instance
	servers   *servers // nil on SQLite
	mock      *mock
	posts     int // so far; the instances take turns
}

// newSite returns one to close even if it fails.
func newSite(binary, folder string, m *mock, serverNames []string) (*site, error) {
	s := &site{mock: m}
	if binary == "" {
		binary = filepath.Join(folder, "pollen")
		build := exec.Command("go", "build", "-o", binary, "./cmd/pollen")
		if build.Dir, build.Stderr = "..", os.Stderr; build.Run() != nil {
			return s, errors.New("cannot build pollen; run this from the folder bench")
		}
	}
	connections := filepath.Join(folder, "project", "connections")
	err := errors.Join(os.CopyFS(folder, project), os.Mkdir(connections, 0o700),
		os.WriteFile(filepath.Join(connections, "mock.yaml"), []byte("http: {url: "+m.server.URL+"}"), 0o600))
	if err != nil {
		return s, err
	}
	port, err := freePorts(8)
	if err != nil {
		return s, err
	}
	count, flags := 1, []string(nil)
	if serverNames != nil {
		s.servers = &servers{names: serverNames, folder: filepath.Join(folder, "servers"), port: port + 3}
		if flags, err = s.servers.start(); err != nil {
			return s, err
		}
		count = 3
	}
	for i := range count {
		data := filepath.Join(folder, strconv.Itoa(i))
		command := append([]string{binary, "serve", filepath.Join(folder, "project"), "--data", data}, flags...)
		s.instances = append(s.instances, &instance{command: command, address: fmt.Sprint("127.0.0.1:", port+i), log: data + ".log"})
		if err := s.instances[i].start(context.Background()); err != nil {
			return s, err
		}
	}
	return s, nil
}

// freePorts finds a row of ports below those that the system hands out, so that they stay free over a restart.
func freePorts(count int) (first int, _ error) {
	for range 100 {
		free := 0
		for first = 22000 + 10*rand.N(300); free < count; free++ {
			if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", first+free)); err != nil || listener.Close() != nil {
				break
			}
		}
		if free == count {
			return first, nil
		}
	}
	return 0, errors.New("there is no row of free ports")
}

func (s *site) close() (err error) {
	for _, p := range s.instances {
		err = errors.Join(err, p.kill())
	}
	if s.servers != nil {
		err = errors.Join(err, s.servers.close())
	}
	return err
}

// send returns once the events are accepted.
func (s *site) send(ctx context.Context, events []event) error {
	if s.servers != nil && s.servers.producer != nil {
		return s.servers.produce(ctx, events)
	}
	for _, topic := range topics {
		var lines strings.Builder
		for _, e := range events {
			if e.topic == topic {
				lines.WriteString(e.json + "\n")
			}
		}
		if lines.Len() == 0 {
			continue
		}
		err := persist(ctx, func() error {
			s.posts++
			return s.instances[s.posts%len(s.instances)].ask("POST", "/v1/topics/"+topic+"/events", lines.String(), nil)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitReady waits until each instance tells a load balancer that it is ready, or that it is not.
func (s *site) awaitReady(ctx context.Context, wanted bool) (err error) {
	for _, p := range s.instances {
		err = errors.Join(err, persist(ctx, func() error {
			if err := p.ask("GET", "/readyz", "", nil); (err == nil) != wanted {
				return errors.Join(fmt.Errorf("the instance at %s is wrong about being ready", p.address), err)
			}
			return nil
		}))
	}
	return err
}

// checkAtRest waits until the service has nothing left to do, and checks that only the sagas which had to fail have.
func (s *site) checkAtRest(ctx context.Context, failedSagas int) error {
	p := s.instances[0]
	// A gate that was wrongly given an event would act within its 2 s.
	if err := errors.Join(persist(ctx, p.isIdle), pause(ctx, 3*time.Second), persist(ctx, p.isIdle)); err != nil {
		return err
	}
	for _, p := range s.instances {
		if err := p.checkLog(); err != nil {
			return err
		}
	}
	var failures struct {
		Items []struct {
			Workflow, Node, Message string
			Count                   int
		}
	}
	if err := p.ask("GET", "/v1/failures/groups", "", &failures); err != nil {
		return err
	}
	for _, group := range failures.Items {
		if group.Workflow != "saga" || group.Node != "ship" {
			return fmt.Errorf("there are failures that the load did not ask for: %+v", group)
		}
		failedSagas -= group.Count
	}
	if failedSagas != 0 {
		return fmt.Errorf("the list of failures is %d short of the sagas that were undone", failedSagas)
	}
	return nil
}

func (p *instance) isIdle() error {
	var listed struct {
		Items []struct {
			Name, ID string
			Lag      int
		}
	}
	if err := p.ask("GET", "/v1/topics", "", &listed); err != nil {
		return err
	}
	for _, topic := range listed.Items {
		if topic.Lag > 0 {
			return fmt.Errorf("%d events of %s are not decided", topic.Lag, topic.Name)
		}
	}
	for _, status := range []string{"queued", "running", "waiting", "retrying", "undoing"} {
		if err := p.ask("GET", "/v1/runs?limit=1&status="+status, "", &listed); err != nil {
			return err
		}
		if len(listed.Items) > 0 {
			return fmt.Errorf("the run %s is still %s", listed.Items[0].ID, status)
		}
	}
	return nil
}
