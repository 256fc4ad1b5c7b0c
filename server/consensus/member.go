package consensus

import (
	"slices"
	"strings"

	"github.com/hashicorp/raft"
)

// member is a server in the cluster's configuration.
type member struct {
	id      raft.ServerID
	address string
	voter   bool
}

// route is the address that the library knows: ID@HOST:PORT. The id lets the other end
// refuse what is meant for its old self, and lets both selves be members for a while.
func (m member) route() raft.ServerAddress {
	return raft.ServerAddress(string(m.id) + "@" + m.address)
}

func memberAt(route raft.ServerAddress, voter bool) member {
	id, address, _ := strings.Cut(string(route), "@")
	return member{raft.ServerID(id), address, voter}
}

func (m member) server() raft.Server {
	server := raft.Server{ID: m.id, Address: m.route(), Suffrage: raft.Nonvoter}
	if m.voter {
		server.Suffrage = raft.Voter
	}
	return server
}

type roster []member

func rosterOf(configuration raft.Configuration) roster {
	members := make(roster, len(configuration.Servers))
	for i, server := range configuration.Servers {
		members[i] = memberAt(server.Address, server.Suffrage == raft.Voter)
	}
	return members
}

func (r roster) configuration() (c raft.Configuration) {
	for _, m := range r {
		c.Servers = append(c.Servers, m.server())
	}
	return c
}

func (r roster) where(keep func(member) bool) roster {
	return slices.DeleteFunc(slices.Clone(r), func(m member) bool { return !keep(m) })
}

func (r roster) voters() roster { return r.where(func(m member) bool { return m.voter }) }

func (r roster) without(id raft.ServerID) roster {
	return r.where(func(m member) bool { return m.id != id })
}

func (r roster) at(address string) roster {
	return r.where(func(m member) bool { return m.address == address })
}

func (r roster) has(id raft.ServerID) bool {
	return slices.ContainsFunc(r, func(m member) bool { return m.id == id })
}

func (r roster) majority() int { return len(r.voters())/2 + 1 }

func (r roster) addresses() []string {
	var addresses []string
	for _, m := range r {
		addresses = append(addresses, m.address)
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}
