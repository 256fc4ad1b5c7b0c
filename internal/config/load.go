package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/jobtracker/jobtracker/internal/auth"
)

// Kind says whom a file is for.
type Kind string

// The kinds of file.
const (
	KindServer    Kind = "server"
	KindTracker   Kind = "tracker"
	KindClient    Kind = "client"
	KindAuthority Kind = "authority"
)

const (
	formatVersion = 1
	maxFileBytes  = 1 << 20
)

// LoadServer reads a server's file and fills in the defaults.
func LoadServer(path string) (Server, error) {
	return load(path, KindServer, defaultServer(Common{Path: path}, ""))
}

// LoadTracker reads a tracker's file and fills in the defaults.
func LoadTracker(path string) (Tracker, error) {
	return load(path, KindTracker, defaultTracker(Common{Path: path}))
}

// LoadClient reads a user's or an admin's file.
func LoadClient(path string) (Client, error) {
	return load(path, KindClient, Client{Common: Common{Path: path}})
}

// LoadIdentity says whose credentials a node's or a client's file holds, even if they have expired.
func LoadIdentity(path string) (auth.Identity, error) {
	doc, err := readDocument(path)
	if err != nil {
		return auth.Identity{}, err
	}
	if doc.Kind == KindAuthority {
		return auth.Identity{}, inFile(path, errors.New("it is the authority's, which signs credentials and holds no user's or node's"))
	}
	id, err := doc.Credentials.Identity()
	return id, inFile(path, err)
}

func load[T interface{ check() error }](path string, kind Kind, settings T) (T, error) {
	doc, err := readDocument(path)
	if err != nil {
		return settings, err
	}
	if doc.Kind != kind {
		return settings, inFile(path, fmt.Errorf("its kind is %q, but a file of kind %q is needed here", doc.Kind, kind))
	}
	if err := checkKeys(doc.mapping(), reflect.TypeFor[T]()); err != nil {
		return settings, inFile(path, err)
	}
	if err := decodeByKey(doc.mapping(), &settings); err != nil {
		return settings, inFile(path, err)
	}
	return settings, inFile(path, settings.check())
}

// decodeByKey is Decode with errors that name the key.
func decodeByKey[T any](mapping *yaml.Node, settings *T) error {
	for pair := range slices.Chunk(mapping.Content, 2) {
		err := (&yaml.Node{Kind: yaml.MappingNode, Content: pair}).Decode(settings)
		if mismatch, ok := errors.AsType[*yaml.TypeError](err); ok {
			err = fmt.Errorf("%s; docs/configuration.md shows its form", mismatch.Errors[0])
		}
		if err != nil {
			return fmt.Errorf("%s: %w", pair[0].Value, err)
		}
	}
	return nil
}

func inFile(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("configuration %s: %w", path, err)
}

// document is a file of any kind, with its comments.
type document struct {
	Common
	root yaml.Node
}

func (d *document) mapping() *yaml.Node { return d.root.Content[0] }

func readDocument(path string) (*document, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read configuration: %w", err)
	}
	defer file.Close()
	doc, err := parseDocument(file)
	return doc, inFile(path, err)
}

func parseDocument(r io.Reader) (*document, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileBytes {
		return nil, errors.New("it is over 1 MiB, so it is not a configuration file")
	}
	doc := new(document)
	decoder := yaml.NewDecoder(strings.NewReader(string(text)))
	if err := decoder.Decode(&doc.root); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%w; write `key: value` lines, indented with plain spaces and no tabs", err)
	}
	if len(doc.root.Content) == 0 || doc.mapping().Kind != yaml.MappingNode {
		return nil, errors.New("it holds no settings; `jobtracker init` writes such files")
	}
	var second yaml.Node
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || second.Content[0].Tag != "!!null") {
		return nil, errors.New("it holds more than one YAML document; remove the --- line")
	}
	if err := decodeByKey(doc.mapping(), &doc.Common); err != nil {
		return nil, err
	}
	if doc.Version != formatVersion {
		return nil, fmt.Errorf("its format version is %d, but this jobtracker reads `version: %d`", doc.Version, formatVersion)
	}
	return doc, nil
}

// checkKeys refuses repeated keys, and those that settings has no field for. The library's own
// check would name Go types to the user, and not the keys that exist.
func checkKeys(mapping *yaml.Node, settings reflect.Type) error {
	known := keysOf(settings)
	seen := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := pair[0], pair[1]
		if !slices.Contains(known, key.Value) {
			return fmt.Errorf("line %d: unknown key %q; the keys are %s", key.Line, key.Value, strings.Join(known, ", "))
		}
		if seen[key.Value] {
			return fmt.Errorf("line %d: the key %q is set twice; keep one", key.Line, key.Value)
		}
		seen[key.Value] = true
		if key.Value == credentialsKey && value.Kind == yaml.MappingNode {
			if err := checkKeys(value, reflect.TypeFor[auth.Credentials]()); err != nil {
				return err
			}
		}
	}
	return nil
}

func keysOf(settings reflect.Type) []string {
	var keys []string
	for _, field := range reflect.VisibleFields(settings) {
		if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); key != "" && key != "-" {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
