// Command pollen turns events into workflow runs.
package main

import (
	"os"

	"github.com/pollen-flow/pollen/internal/cli"
)

func main() { os.Exit(cli.Main()) }
