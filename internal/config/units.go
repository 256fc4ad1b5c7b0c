package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

const day = 24 * time.Hour

// Duration is written with a unit, such as 250ms, 10s, 12h or 30d.
type Duration struct{ time.Duration }

// ParseDuration is time.ParseDuration with whole days, and without negative values.
func ParseDuration(text string) (time.Duration, error) {
	plain := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if count, ok := strings.CutSuffix(plain, "d"); ok {
		if days, err := strconv.ParseUint(count, 10, 16); err == nil {
			return time.Duration(days) * day, nil
		}
	}
	value, err := time.ParseDuration(plain)
	if err != nil || value < 0 {
		return 0, fmt.Errorf("bad duration %q: write a number and a unit, such as 250ms, 10s, 12h or 30d", text)
	}
	return value, nil
}

// UnmarshalYAML implements yaml.Unmarshaler.
func (d *Duration) UnmarshalYAML(node *yaml.Node) (err error) {
	if d.Duration, err = ParseDuration(node.Value); err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	return nil
}

// Bytes is a size, written with a unit, such as 256MiB or 2GB.
type Bytes int64

// UnmarshalYAML implements yaml.Unmarshaler.
func (b *Bytes) UnmarshalYAML(node *yaml.Node) error {
	value, err := humanize.ParseBytes(node.Value)
	// The library would read 1,5GB as 15GB, and a bare 256, meant as megabytes, as bytes.
	bare := value > 0 && !strings.ContainsFunc(node.Value, unicode.IsLetter)
	if err != nil || value > math.MaxInt64 || bare || strings.Contains(node.Value, ",") {
		return fmt.Errorf("line %d: bad size %q: write a number and a unit, such as 256MiB or 1.5GB", node.Line, node.Value)
	}
	*b = Bytes(value)
	return nil
}
