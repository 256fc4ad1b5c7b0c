package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"go.yaml.in/yaml/v3"
)

const credentialsKey = "credentials"

// newFile holds only the keys that have no default, so that any other can be appended.
type newFile struct {
	path    string
	Address string `yaml:"address,omitempty"`
	Common  `yaml:",inline"`
}

func (f newFile) create() error {
	var root yaml.Node
	if err := root.Encode(f); err != nil {
		return err
	}
	root.HeadComment = "This file holds a secret key: keep it private. docs/configuration.md lists the settings."
	text, err := marshal(&root)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s: %w, and credentials are never overwritten; choose another place, or remove it", f.path, fs.ErrExist)
	} else if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(f.path))
	}
	return nil
}

func marshal(root *yaml.Node) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := cmp.Or(encoder.Encode(root), encoder.Close())
	return text.Bytes(), err
}
