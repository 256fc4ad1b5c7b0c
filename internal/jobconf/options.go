package jobconf

import (
	"fmt"
	"slices"
	"strings"
)

// Usage describes the options that Parse reads.
const Usage = `
Run a MapReduce job, given Hadoop Streaming's arguments, and wait for it.

Options, in any order:
  -input PATH...          files, folders and globs; each may be a comma list
  -output DIR             a folder that does not exist yet
  -mapper COMMAND         reads lines, and prints KEY<tab>VALUE lines (default: the identity)
  -combiner COMMAND       shrinks a map's sorted output; may run any number of times
  -reducer COMMAND        reads lines sorted by key; or aggregate, or NONE (default: the identity)
  -numReduceTasks N       the number of part files; 0 writes the maps' output unsorted (default: 1)
  -file PATH...           put files in each task's working folder
  -files PATH[#NAME],...  the same, with other names, or from shared storage
  -archives PATH[#NAME],...
                          unpack zip, jar, tar or tar.gz files there
  -cmdenv NAME=VALUE      set a variable for the commands
  -D NAME=VALUE           set a property, by its old or its new name
  -conf FILE              read properties from Hadoop's XML
  -inputformat CLASS      TextInputFormat, KeyValueTextInputFormat or NLineInputFormat
  -partitioner CLASS      HashPartitioner or KeyFieldBasedPartitioner
  -mapdebug COMMAND       run it after a map fails, and show what it prints; also -reducedebug
  -lazyOutput             write no empty part files
  -background             the same as --detach
  -verbose                print the job's properties

A COMMAND runs with no shell: it is cut at spaces, and quotes group. For a pipeline, use "sh -c '...'".
Exit codes: 0 done, 1 failed or bad usage, 2 file not found, 3 bad property, 4 output exists, 5 input missing.
`

// arity says how many words follow an option, and how often it may come.
type arity int

const (
	bare     arity = iota // no word
	single                // one word; of several uses the first counts
	repeated              // one word each time
	list                  // every word up to the next option
)

type option struct {
	name  string
	arity arity
	sets  []*property // Those for which it is short.
}

var options = []option{
	{name: "input", arity: list},
	{name: "output", arity: single, sets: []*property{outputDir}},
	{name: "mapper", arity: single},
	{name: "combiner", arity: single},
	{name: "reducer", arity: single},
	{name: "numReduceTasks", arity: single, sets: []*property{reduces}},
	{name: "file", arity: list},
	{name: "files", arity: repeated},
	{name: "archives", arity: repeated},
	{name: "cacheFile", arity: list},
	{name: "cacheArchive", arity: list},
	{name: "cmdenv", arity: repeated},
	{name: "D", arity: repeated},
	{name: "jobconf", arity: repeated},
	{name: "conf", arity: repeated},
	{name: "additionalconfspec", arity: repeated},
	{name: "inputformat", arity: single, sets: []*property{inputFormat}},
	{name: "outputformat", arity: single, sets: []*property{outputFormat}},
	{name: "partitioner", arity: single, sets: []*property{partitionerClass}},
	{name: "inputreader", arity: single, sets: []*property{recordReader}},
	{name: "io", arity: single, sets: []*property{mapInputForm, mapOutputForm, reduceInputForm, reduceOutputForm}},
	{name: "mapdebug", arity: single, sets: []*property{mapPolicy.debug}},
	{name: "reducedebug", arity: single, sets: []*property{reducePolicy.debug}},
	{name: "libjars", arity: single, sets: []*property{libraryJars}},
	{name: "fs", arity: single, sets: []*property{defaultFileSystem}},
	{name: "dfs", arity: single, sets: []*property{defaultFileSystem}},
	{name: "jt", arity: single, sets: []*property{jobTrackerAddress}},
	{name: "lazyOutput", sets: []*property{lazyOutput}},
	{name: "background"},
	{name: "verbose"},
	{name: "debug"},
	{name: "help"},
	{name: "info"},
}

// commandLine holds the words given to each option. A flag has the word "true".
type commandLine struct {
	words map[string][]string
	notes []string
}

func (l *commandLine) has(name string) bool { return len(l.words[name]) > 0 }

func scan(args []string) (*commandLine, error) {
	line := &commandLine{words: map[string][]string{}}
	for len(args) > 0 {
		o, joined, err := findOption(args[0])
		if err != nil {
			return nil, err
		}
		words, rest := o.take(joined, args[1:])
		switch {
		case o.name == "help" || o.name == "info":
			return nil, ErrHelp
		case len(words) == 0:
			return nil, fmt.Errorf("-%s needs a value; see `jobtracker streaming -help`", o.name)
		case o.arity == single && line.has(o.name):
			line.notes = append(line.notes, fmt.Sprintf("-%s is given twice; as in Hadoop, the first counts", o.name))
		default:
			line.words[o.name] = append(line.words[o.name], words...)
		}
		args = rest
	}
	return line, nil
}

// findOption reads -name or --name. It also returns the value of -name=VALUE and of -DVALUE.
func findOption(word string) (o option, joined []string, err error) {
	text, dashed := strings.CutPrefix(word, "-")
	if !dashed {
		return o, nil, fmt.Errorf("%q belongs to no option; put quotes around a command that has arguments, as in -mapper 'cut -f 1'", word)
	}
	name, value, hasValue := strings.Cut(strings.TrimPrefix(text, "-"), "=")
	at := slices.IndexFunc(options, func(o option) bool { return strings.EqualFold(o.name, name) })
	switch {
	case at >= 0 && !hasValue:
		return options[at], nil, nil
	case at >= 0 && options[at].arity != bare:
		return options[at], []string{value}, nil
	case strings.HasPrefix(text, "D"):
		return option{name: "D", arity: repeated}, []string{text[1:]}, nil
	}
	return o, nil, fmt.Errorf("unknown option %q; `jobtracker streaming -help` lists them, and a command with arguments needs quotes around it", word)
}

// take returns the option's words, and the arguments that follow them.
func (o option) take(joined, args []string) (words, rest []string) {
	n := 0
	switch {
	case o.arity == bare:
		return []string{"true"}, args
	case o.arity == list:
		for n < len(args) && !strings.HasPrefix(args[n], "-") {
			n++
		}
	case len(joined) == 0 && len(args) > 0 && !isOption(args[0]):
		n = 1
	}
	return append(joined, args[:n]...), args[n:]
}

func isOption(word string) bool {
	return slices.ContainsFunc(options, func(o option) bool { return word == "-"+o.name })
}
