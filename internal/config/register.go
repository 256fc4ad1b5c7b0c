package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/jobtracker/jobtracker/internal/auth"
)

// registerFile lies beside the authority's, with one line for each certificate and no secret.
// Revoking takes a serial, and the file that held it is often what was lost.
const registerFile = "issued.jsonl"

func registerOf(authorityPath string) string {
	return filepath.Join(filepath.Dir(authorityPath), registerFile)
}

func register(authorityPath string, creds auth.Credentials) (auth.Identity, error) {
	id, err := creds.Identity()
	if err != nil {
		return id, err
	}
	file, err := os.OpenFile(registerOf(authorityPath), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		err = cmp.Or(json.NewEncoder(file).Encode(id), file.Sync(), file.Close())
	}
	if err != nil {
		return id, fmt.Errorf("record the new serial beside the authority's file: %w", err)
	}
	return id, nil
}

// Issued lists what the authority has signed, oldest first.
func Issued(authorityPath string) ([]auth.Identity, error) {
	authority, _, err := loadAuthority(authorityPath)
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(registerOf(authorityPath))
	if err != nil {
		return nil, fmt.Errorf("%w; keep that file beside the authority's", err)
	}
	var issued []auth.Identity
	for lines := json.NewDecoder(strings.NewReader(string(text))); lines.More(); {
		var id auth.Identity
		if err := lines.Decode(&id); err != nil {
			return nil, fmt.Errorf("%s, near byte %d: %w", registerOf(authorityPath), lines.InputOffset(), err)
		}
		if id.Issuer == authority.Name() { // The folder may have held another cluster's files before.
			issued = append(issued, id)
		}
	}
	return issued, nil
}
