package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/internal/datadir"
)

// Request describes credentials to issue.
type Request struct {
	Role     auth.Role
	Name     string
	Validity time.Duration // zero means auth.DefaultValidity
	Address  string        // a server's own HOST:PORT; only for that role
	Servers  []string      // empty means those that the authority's file lists
}

// Issue writes a new file at path, with credentials signed by the authority's file. It never overwrites.
func Issue(authorityPath, path string, request Request) (auth.Identity, error) {
	authority, servers, err := loadAuthority(authorityPath)
	if err != nil {
		return auth.Identity{}, err
	}
	if len(request.Servers) > 0 {
		servers = request.Servers
	}
	if err := cmp.Or(checkServers(servers), request.checkAddress()); err != nil {
		return auth.Identity{}, err
	}
	creds, err := authority.Issue(request.Role, request.Name, cmp.Or(request.Validity, auth.DefaultValidity))
	if err != nil {
		return auth.Identity{}, err
	}
	file := newFile{path: path, Address: request.Address, Common: newCommon(kindOf(request.Role), servers, creds)}
	if err := file.create(); err != nil {
		return auth.Identity{}, err
	}
	id, err := register(authorityPath, creds)
	if err != nil {
		return auth.Identity{}, errors.Join(err, os.Remove(path))
	}
	return id, nil
}

func (r Request) checkAddress() error {
	switch {
	case r.Role == auth.RoleServer && r.Address == "":
		return errors.New("a server's file needs its address, as HOST:PORT")
	case r.Role == auth.RoleServer:
		return CheckAddress(r.Address)
	case r.Address != "":
		return fmt.Errorf("only a server has an address, not the role %s", r.Role)
	}
	return nil
}

// Renew replaces the credentials in the file at path, and keeps its settings and
// comments. The old ones stay valid until they expire or are revoked.
// Zero validity means auth.DefaultValidity.
func Renew(authorityPath, path string, validity time.Duration) (auth.Identity, error) {
	authority, _, err := loadAuthority(authorityPath)
	if err != nil {
		return auth.Identity{}, err
	}
	doc, err := readDocument(path)
	if err != nil {
		return auth.Identity{}, err
	}
	if doc.Kind == KindAuthority {
		return auth.Identity{}, inFile(path, errors.New("the authority itself cannot be renewed"))
	}
	creds, err := authority.Renew(doc.Credentials, cmp.Or(validity, auth.DefaultValidity))
	if err != nil {
		return auth.Identity{}, inFile(path, err)
	}
	for pair := range slices.Chunk(doc.mapping().Content, 2) {
		if pair[0].Value == credentialsKey {
			if err := pair[1].Encode(creds); err != nil {
				return auth.Identity{}, err
			}
		}
	}
	text, err := marshal(&doc.root)
	if err != nil {
		return auth.Identity{}, err
	}
	id, err := register(authorityPath, creds)
	if err != nil {
		return auth.Identity{}, err
	}
	return id, datadir.WriteFile(path, text)
}

func loadAuthority(path string) (*auth.Authority, []string, error) {
	file, err := load(path, KindAuthority, Common{})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("%w; name the file that `jobtracker init` wrote with --authority", err)
	} else if err != nil {
		return nil, nil, err
	}
	authority, err := auth.LoadAuthority(file.Credentials)
	return authority, file.Servers, inFile(path, err)
}

func newCommon(kind Kind, servers []string, creds auth.Credentials) Common {
	return Common{Version: formatVersion, Kind: kind, Servers: slices.Clone(servers), Credentials: creds}
}

func kindOf(role auth.Role) Kind {
	switch role {
	case auth.RoleServer:
		return KindServer
	case auth.RoleTracker:
		return KindTracker
	default:
		return KindClient
	}
}
