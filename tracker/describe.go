package tracker

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/internal/config"
)

const (
	maxSlots     = 4096
	maxNameBytes = 253 // That of a host name.
)

// describe checks the settings, and settles what the tracker says of itself.
func (t *Tracker) describe() (err error) {
	settings := t.config.Settings
	if t.holder, err = auth.NewHolder(settings.Credentials); err != nil {
		return err
	}
	if err := t.holder.Identity().Require(auth.RoleTracker); err != nil {
		return err
	}
	if t.users, err = findTaskUsers(settings.TaskUser); err != nil {
		return err
	}
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	t.info = &api.TrackerInfo{Name: cmp.Or(settings.Name, host), Host: host, Labels: labelsOf(settings.Labels)}
	if err := checkName(t.info.Name); err != nil {
		return err
	}
	if t.info.Capacity, err = capacityOf(settings); err != nil {
		return err
	}
	t.info.Address, err = advertised(settings, t.config.Listener.Addr(), host)
	return err
}

func checkName(name string) error {
	unfit := func(r rune) bool { return r == utf8.RuneError || unicode.IsSpace(r) || !unicode.IsPrint(r) }
	if len(name) > maxNameBytes || strings.ContainsFunc(name, unfit) {
		return fmt.Errorf("bad tracker name %q: use up to %d printable characters and no spaces", name, maxNameBytes)
	}
	return nil
}

func labelsOf(settings map[string]string) []string {
	var labels []string
	for key, value := range settings {
		if value != "" {
			key += "=" + value
		}
		labels = append(labels, key)
	}
	slices.Sort(labels)
	return labels
}

func capacityOf(settings config.Tracker) (*api.Resources, error) {
	slots := cmp.Or(settings.Slots, runtime.GOMAXPROCS(0))
	if slots < 1 || slots > maxSlots {
		return nil, fmt.Errorf("slots: %d is not from 1 to %d", slots, maxSlots)
	}
	machine, err := machineMemory()
	if err != nil {
		return nil, fmt.Errorf("read the size of this machine's memory: %w", err)
	}
	capacity := &api.Resources{
		Slots:       uint32(slots),
		MemoryBytes: cmp.Or(uint64(settings.TaskMemory), machine-min(uint64(settings.SortMemory), machine/2)),
		Named:       map[string]uint32{},
	}
	variables := map[string]string{}
	for name, ids := range settings.Resources {
		variable := resourceVariable(name)
		if other, taken := variables[variable]; taken {
			return nil, fmt.Errorf("resources: %q and %q would share the variable %s; rename one", name, other, variable)
		}
		if slices.ContainsFunc(ids, func(id string) bool { return id == "" || strings.Contains(id, ",") }) {
			return nil, fmt.Errorf(`resources: an id of %q is empty or holds a comma; list them one by one, as in ["0", "1"]`, name)
		}
		variables[variable], capacity.Named[name] = name, uint32(len(ids))
	}
	return capacity, nil
}

// advertised prefers the setting, which may leave out the port; then the host that is listened on; then the machine's name.
func advertised(settings config.Tracker, listening net.Addr, machine string) (string, error) {
	host, port, err := net.SplitHostPort(listening.String())
	if err != nil {
		return "", err
	}
	if net.ParseIP(host).IsUnspecified() {
		host = machine
	}
	address := settings.Advertise
	if _, _, err := net.SplitHostPort(address); err != nil {
		address = net.JoinHostPort(cmp.Or(strings.Trim(address, "[]"), host), port)
	}
	if err := config.CheckAddress(address); err != nil {
		return "", fmt.Errorf("advertise: %w", err)
	}
	return address, nil
}
