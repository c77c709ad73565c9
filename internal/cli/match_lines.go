package cli

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/internal/diag"
)

// eachLine visits the lines of a file that are not blank, without their line ends.
func (j *matchJob) eachLine(cmd *cobra.Command, path string, visit func(diag.Position, []byte)) error {
	input, err := openInput(cmd, path)
	if err != nil {
		return err
	}
	defer input.Close()
	at := diag.Position{File: path}
	if path == "-" {
		at.File = "standard input"
	}
	reader := bufio.NewReaderSize(flushingReader{input, j.out}, 64<<10)
	var long []byte // a line that outgrows the reader's buffer
	for err == nil {
		var line []byte
		line, err = reader.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			long = append(long[:0], line...)
			for errors.Is(err, bufio.ErrBufferFull) {
				if line, err = reader.ReadSlice('\n'); len(long)-len("\r") <= j.lineLimit {
					long = append(long, line...)
				}
			}
			line = long
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		at.Line++
		line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
		if len(line) > j.lineLimit {
			j.reportf("%s: line %d: longer than the line limit of %d bytes (--line-limit)", at.File, at.Line, j.lineLimit)
		} else if len(bytes.TrimSpace(line)) > 0 {
			visit(at, line)
		}
	}
	return nil
}

// A flushingReader shows the output so far before it waits for input, as `tail -f | pollen match` needs.
type flushingReader struct {
	input io.Reader
	out   *bufio.Writer
}

func (r flushingReader) Read(p []byte) (int, error) {
	if err := r.out.Flush(); err != nil {
		return 0, err
	}
	return r.input.Read(p)
}

// lineEndAdvice is the end of a message about a bad line that is likely several.
func lineEndAdvice(line []byte) string {
	if bytes.IndexByte(line, '\r') < 0 {
		return ""
	}
	return "; lines must end in LF or CRLF, not in CR alone"
}

// layoutAdvice is the end of a message about a line that starts a JSON document of another layout.
func layoutAdvice(line []byte) string {
	switch line = bytes.TrimRight(line, " \t"); {
	case string(line) == "{":
		return "; put each event on one line, as jq -c . does"
	case bytes.HasPrefix(line, []byte("[")):
		return "; put each event on a line of its own, as jq -c '.[]' does"
	}
	return ""
}
