// Package cli is the pollen command line. Results go to standard output and
// diagnostics to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pollen-flow/pollen/internal/spec/textfile"
)

func addCommands(root *cobra.Command) {
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("On a project:", initCommand(), checkCommand(), testCommand(), replayCommand(), serveCommand())
	group("On one flow, rule or script:", runCommand(), graphCommand(), matchCommand(), evalCommand(), mapCommand())
	group("On a service's definitions:", definitionCommands()...)
	group("On its events and runs:", append(runCommands(), whyCommand(), backtestCommand(), approvalsCommand(), answerCommand("approve", true), answerCommand("reject", false))...)
	group("To mend, or to run again:", mendingCommands()...)
	group("On who may use it:", accessCommands()...)
	root.AddCommand(rekeyCommand(), schemaCommand(), versionCommand())
}

// addUsageToErrors has each command show which arguments it takes when it refuses some, since cobra only counts them.
func addUsageToErrors(parent *cobra.Command) {
	for _, command := range parent.Commands() {
		addUsageToErrors(command)
		if check := command.Args; check != nil {
			command.Args = func(cmd *cobra.Command, args []string) error {
				if err := check(cmd, args); err != nil {
					return fmt.Errorf("%w\nUsage: %s", err, cmd.UseLine())
				}
				return nil
			}
		}
	}
}

// Main runs the command line and returns its exit status: 0 for success, 1 if the
// work failed or nothing matched, and 2 for bad usage or input.
func Main() int {
	root := &cobra.Command{
		Use:               "pollen",
		Short:             "Pollen turns events into workflow runs",
		Long:              "Pollen turns events into workflow runs.\n\nEvery flag can also be set in the environment: --data is POLLEN_DATA.",
		Version:           version(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return flagsFromEnvironment(cmd.Flags()) },
	}
	addCommands(root)
	addUsageToErrors(root)

	err := root.Execute()
	if err == nil {
		return 0
	}
	if message := err.Error(); message != "" {
		fmt.Fprintln(os.Stderr, message)
	}
	if errors.As(err, new(workFailed)) {
		return 1
	}
	return 2
}

// workFailed marks an error as status 1. With a nil error nothing is printed.
type workFailed struct{ err error }

func (f workFailed) Error() string {
	if f.err == nil {
		return ""
	}
	return f.err.Error()
}

// interruptible returns a context that the first Ctrl-C or SIGTERM ends. The second ends the process.
func interruptible(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func flagsFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "POLLEN_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if text := os.Getenv(name); text != "" && !flag.Changed {
			if invalid := flags.Set(flag.Name, text); invalid != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, invalid))
			}
		}
	})
	return err
}

// openInput opens a text file, or standard input for "-".
func openInput(cmd *cobra.Command, path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(textfile.NewReader(cmd.InOrStdin())), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{textfile.NewReader(file), file}, nil
}

// readInput reads all of [openInput], which may have at most limit bytes.
func readInput(cmd *cobra.Command, path string, limit int) ([]byte, error) {
	input, err := openInput(cmd, path)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	data, err := io.ReadAll(io.LimitReader(input, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s: larger than the limit of %d bytes", path, limit)
	}
	return data, err
}
