package jobconf

import (
	"bytes"
	"fmt"
	"math"
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/keyspec"
)

// javaClass matches com.example.Mapper, but not a script such as model.R.
var javaClass = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(org\.apache\.hadoop\.\S+|([a-z_]\w*\.)+[A-Z][\w$]*[a-z][\w$]*|([a-z_]\w*\.){2,}[A-Z][\w$]+)$`)
})

// command returns what the user gave for a stage: a command, a class, or nothing.
func (b *builder) command(s stage) (text, spelling string) {
	if class := b.word(s.class); class != "" && !strings.HasPrefix(className(class), "Pipe") {
		return class, b.settings[s.class.names[0]].spelling
	}
	text, err := url.QueryUnescape(b.text(s.command))
	if err != nil {
		b.reject(s.command.names[0], "it must be URL-encoded; or use -"+s.option)
	}
	if text == "" && b.line.has(s.option) {
		b.fail(fmt.Errorf("-%s is empty; give a command, or leave the option out", s.option))
	}
	return text, b.settings[s.command.names[0]].spelling
}

// names reports whether the user gave a stage this word, or this class of Hadoop's.
func (b *builder) names(s stage, word string) bool {
	text, _ := b.command(s)
	return className(strings.TrimSpace(text)) == word
}

func (b *builder) programs(work *api.MapReduce) {
	work.Mapper = b.program(mapper, mapFraming, mapSelection)
	if work.Reduces == 0 {
		return
	}
	work.Reducer = b.program(reducer, reduceFraming, reduceSelection)
	if work.Reducer.GetAggregate() != nil {
		work.Combiner = &api.Program{Kind: work.Reducer.Kind}
		return
	}
	// A combiner speaks as the reducer does, but its keys are the mapper's, and keep all their fields.
	work.Combiner = b.program(combiner, reduceFraming, reduceSelection)
	if work.Combiner.OutputKeyFields = 1; bytes.Equal(work.Combiner.OutputSeparator, work.Mapper.OutputSeparator) {
		work.Combiner.OutputKeyFields = work.Mapper.OutputKeyFields
	}
	if work.Combiner.Kind == nil {
		work.Combiner = nil
	}
}

func (b *builder) program(s stage, f framing, selection *property) *api.Program {
	program := &api.Program{
		InputSeparator: []byte(b.text(f.input)), OutputSeparator: b.separator(f.output),
		OutputKeyFields: uint32(b.number(f.keyFields, 1, math.MaxInt32)),
	}
	text, spelling := b.command(s)
	word := strings.TrimSpace(text)
	_, shipped := b.shippedName(word)
	switch class := className(word); {
	case text == "":
	case s == reducer && (strings.EqualFold(word, "aggregate") || class == "ValueAggregatorReducer"), s == combiner && class == "ValueAggregatorCombiner":
		program.Kind = &api.Program_Aggregate{Aggregate: &api.Aggregate{}}
	case shipped:
		program.Kind = b.argv(text, spelling)
	case class == "IdentityMapper" || class == "IdentityReducer":
	case class == "FieldSelectionMapReduce" || class == "FieldSelectionMapper" || class == "FieldSelectionReducer":
		program.Kind = b.fieldSelection(selection)
	case javaClass().MatchString(word):
		b.fail(invalid("%s %s: %s; give a command, or IdentityMapper, IdentityReducer or FieldSelectionMapReduce", spelling, word, noJava))
	default:
		program.Kind = b.argv(text, spelling)
	}
	return program
}

func (b *builder) argv(command, spelling string) *api.Program_Command {
	words, err := splitWords(command)
	if err != nil {
		b.fail(fmt.Errorf("%s %q: %w", spelling, api.Text(command, api.MaxNameBytes), err))
		return &api.Program_Command{}
	}
	words[0], _ = b.shippedName(words[0])
	b.noteUnshipped(words, spelling)
	return &api.Program_Command{Command: &api.Argv{Words: words}}
}

func (b *builder) fieldSelection(spec *property) *api.Program_FieldSelection {
	selection := &api.FieldSelection{Separator: string(b.separator(selectionSeparator)), Spec: b.word(spec)}
	if parsed, err := keyspec.NewSelection(selection); err != nil {
		b.fail(invalid("%s, %s: %w", spec.names[0], selectionSeparator.names[0], err))
	} else if parsed.DropsOpenKeys {
		b.note("%s: as in Hadoop, an open range such as 2- selects nothing among the keys", b.settings[spec.names[0]].spelling)
	}
	return &api.Program_FieldSelection{FieldSelection: selection}
}

// nameAfter names a job after its programs. It leaves out their arguments, since every user sees the name.
func nameAfter(work *api.MapReduce) string {
	var names []string
	for _, program := range []*api.Program{work.Mapper, work.Reducer} {
		if words := program.GetCommand().GetWords(); len(words) > 0 {
			names = append(names, path.Base(words[0]))
		} else if program.GetAggregate() != nil {
			names = append(names, "aggregate")
		}
	}
	if len(names) == 0 {
		return "streamjob"
	}
	return api.Text(strings.Join(names, " | "), api.MaxNameBytes)
}
