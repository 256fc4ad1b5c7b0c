package jobconf

import (
	"encoding/xml"
	"maps"
	"os"
	"slices"
	"strings"
)

// configuration is Hadoop's XML.
type configuration struct {
	XMLName    xml.Name                     `xml:"configuration"`
	Properties []element                    `xml:"property"`
	Others     []struct{ XMLName xml.Name } `xml:",any"`
}

type element struct {
	Name      string `xml:"name"`
	Value     string `xml:"value"`
	Final     string `xml:"final,omitempty"`
	NameAttr  string `xml:"name,attr,omitempty"`
	ValueAttr string `xml:"value,attr,omitempty"`
}

// XML writes properties in the form that -conf reads.
func XML(properties map[string]string) ([]byte, error) {
	var file configuration
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		file.Properties = append(file.Properties, element{Name: name, Value: properties[name]})
	}
	return xml.MarshalIndent(file, "", "  ")
}

// readFile leaves alone the properties that an earlier file made final.
func (b *builder) readFile(name string, final map[string]bool) error {
	if b.remote {
		return errRemote
	}
	path, err := b.resolver.Resolve(name)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var file configuration
	if err := xml.Unmarshal(text, &file); err != nil {
		return invalid("%s: %v; it must be a <configuration> of <property> elements, saved as UTF-8", name, err)
	}
	if len(file.Others) > 0 {
		return invalid("%s: <%s> is not read; keep to <property> elements, and give each file its own -conf", name, file.Others[0].XMLName.Local)
	}
	for i, p := range file.Properties {
		property, value := strings.TrimSpace(p.Name+p.NameAttr), p.Value+p.ValueAttr
		if property == "" {
			return invalid("%s: property %d has no <name>", name, i+1)
		}
		if value != "" && !final[firstName(property)] {
			b.set(property, value)
			final[firstName(property)] = strings.TrimSpace(p.Final) == "true"
		}
	}
	return nil
}
