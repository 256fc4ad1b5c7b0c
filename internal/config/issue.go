package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/internal/datadir"
)

// The files that Init writes, beside those that ServerFile names.
const (
	AuthorityFile = "authority.yaml"
	TrackerFile   = "tracker.yaml"
	ClientFile    = "client.yaml"

	credentialsKey = "credentials"
)

// ServerFile names the file of the nth server, counting from 1.
func ServerFile(n int) string { return fmt.Sprintf("server-%d.yaml", n) }

// Cluster is the whole configuration of a new cluster, with defaults filled in.
type Cluster struct {
	Authority *auth.Authority
	Servers   []Server
	Tracker   Tracker
	Client    Client // an admin's
}

// NewCluster makes an authority and credentials in memory.
func NewCluster(servers []string) (*Cluster, error) {
	if err := checkServers(servers); err != nil {
		return nil, err
	}
	authority, err := auth.NewAuthority()
	if err != nil {
		return nil, err
	}
	issue := func(role auth.Role, name string) Common {
		creds, issueErr := authority.Issue(role, name, auth.DefaultValidity)
		err = cmp.Or(err, issueErr)
		return newCommon(kindOf(role), servers, creds)
	}
	cluster := &Cluster{
		Authority: authority,
		Tracker:   defaultTracker(issue(auth.RoleTracker, "tracker")),
		Client:    Client{Common: issue(auth.RoleAdmin, "admin")},
	}
	for i, address := range servers {
		cluster.Servers = append(cluster.Servers, defaultServer(issue(auth.RoleServer, fmt.Sprint("server-", i+1)), address))
	}
	return cluster, err
}

// Init writes the files of a new cluster into dir, and returns their paths.
// If any of them exists, it fails with fs.ErrExist and changes nothing.
func Init(dir string, servers []string) ([]string, error) {
	cluster, err := NewCluster(servers)
	if err != nil {
		return nil, err
	}
	var files []newFile
	for i, server := range cluster.Servers {
		files = append(files, newFile{path: ServerFile(i + 1), Address: server.Address, Common: server.Common})
	}
	files = append(files,
		newFile{path: TrackerFile, Common: cluster.Tracker.Common},
		newFile{path: ClientFile, Common: cluster.Client.Common},
		newFile{path: AuthorityFile, Common: newCommon(KindAuthority, servers, cluster.Authority.Credentials())})
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	var written []string
	undo := func(err error) ([]string, error) {
		for _, path := range written {
			err = errors.Join(err, os.Remove(path))
		}
		return nil, err
	}
	for _, file := range files {
		file.path = filepath.Join(dir, file.path)
		if err := file.create(); err != nil {
			return undo(err)
		}
		written = append(written, file.path)
	}
	for _, file := range files[:len(files)-1] {
		if _, err := register(filepath.Join(dir, AuthorityFile), file.Credentials); err != nil {
			return undo(err)
		}
	}
	return written, nil
}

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
