// Package probe makes a program print its verbs and flags, hidden ones included, instead
// of running. Nothing imports it: compat compiles a copy into the program's own package.
package probe

import (
	"encoding/json"
	"flag"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// DescribeGoFlags takes the place of flag.Parse.
func DescribeGoFlags(program string) {
	root := &cobra.Command{}
	root.Flags().AddGoFlagSet(flag.CommandLine)
	DescribeCommands(program, root)
}

// DescribeCommands prints compat's inventory, and exits. Its result lets a call stand where root stood.
func DescribeCommands(program string, root *cobra.Command) *cobra.Command {
	type item struct {
		Parent string
		Traits map[string]string
	}
	items := map[string]item{}
	var describe func(cmd *cobra.Command, parent, name string)
	describe = func(cmd *cobra.Command, parent, name string) {
		items[name] = item{Parent: parent}
		addFlag := func(f *pflag.Flag) {
			traits := map[string]string{"type": f.Value.Type(), "default": f.DefValue, "value when given alone": f.NoOptDefVal}
			if f.Shorthand != "" {
				traits["shorthand"] = f.Shorthand
			}
			items[name+" --"+f.Name] = item{name, traits}
		}
		cmd.InheritedFlags().VisitAll(addFlag)
		cmd.LocalFlags().VisitAll(addFlag)
		for _, verb := range cmd.Commands() {
			for _, spelling := range append([]string{verb.Name()}, verb.Aliases...) {
				describe(verb, name, name+" "+spelling)
			}
		}
	}
	root.InitDefaultVersionFlag()
	root.InitDefaultCompletionCmd()
	describe(root, "", program)
	if err := json.NewEncoder(os.Stdout).Encode(items); err != nil {
		panic(err)
	}
	os.Exit(0)
	return root
}
