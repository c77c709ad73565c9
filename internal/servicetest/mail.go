package servicetest

import (
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/emersion/go-smtp"
)

// A MailServer is a real SMTP server on loopback. It refuses addresses that start with "nobody".
type MailServer struct {
	Address string
	// Down makes it hang up on everyone, and Refused counts them.
	Down    atomic.Bool
	Refused atomic.Int64

	t     testing.TB
	mu    sync.Mutex
	mails []Mail
}

// A Mail is one message as its reader would see it.
type Mail struct {
	To, Subject, Body string
	Header            mail.Header
}

// NewMailServer starts one for the length of the test.
func NewMailServer(t testing.TB) *MailServer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	m := &MailServer{Address: listener.Addr().String(), t: t}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &mailSession{server: m}, nil }))
	go server.Serve(gatedListener{listener, m}) //nolint:errcheck // it ends with the test
	t.Cleanup(func() { server.Close() })
	return m
}

// Await waits for at least count mails, and returns all so far.
func (m *MailServer) Await(count int) (mails []Mail) {
	m.t.Helper()
	Eventually(m.t, "mail", func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		mails = slices.Clone(m.mails)
		return len(mails) >= count
	})
	return mails
}

type gatedListener struct {
	net.Listener
	server *MailServer
}

func (l gatedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || !l.server.Down.Load() {
			return conn, err
		}
		conn.Close()
		l.server.Refused.Add(1)
	}
}

type mailSession struct {
	server *MailServer
	to     []string
}

func (s *mailSession) Reset()                             { s.to = nil }
func (*mailSession) Logout() error                        { return nil }
func (*mailSession) Mail(string, *smtp.MailOptions) error { return nil }

func (s *mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	if strings.HasPrefix(to, "nobody") {
		return &smtp.SMTPError{Code: 550, Message: "no such mailbox"}
	}
	s.to = append(s.to, to)
	return nil
}

func (s *mailSession) Data(r io.Reader) error {
	message, err := mail.ReadMessage(r)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(quotedprintable.NewReader(message.Body))
	if err != nil {
		return err
	}
	subject, err := new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	s.server.mails = append(s.server.mails, Mail{strings.Join(s.to, ","), subject, strings.ReplaceAll(string(body), "\r\n", "\n"), message.Header})
	return err
}
