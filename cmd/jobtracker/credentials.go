package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/internal/config"
	"github.com/jobtracker/jobtracker/internal/report"
)

// minSerialDigits tells a serial from a mistyped file name such as "ada".
const minSerialDigits = 24

func (a *app) credentialsCommand() *cobra.Command {
	return parent("credentials", "Issue, renew and revoke the credentials of users and nodes",
		a.issueCommand(), a.renewCommand(), a.revokeCommand(), a.showCredentialsCommand(), a.listCredentialsCommand())
}

// signing is how credentials are signed.
type signing struct {
	authority string
	validity  time.Duration
}

func (s *signing) addAuthorityFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.authority, "authority", "", "the authority's `FILE` (default: "+config.AuthorityFile+" beside the client's configuration)")
}

func (s *signing) addFlags(cmd *cobra.Command) {
	s.addAuthorityFlag(cmd)
	cmd.Flags().Var(durationFlag(&s.validity), "validity", "they last for this `DURATION`, such as 90d (default: five years)")
}

func (a *app) authorityFile(s signing) string {
	return cmp.Or(s.authority, filepath.Join(filepath.Dir(cmp.Or(a.config, os.Getenv(client.ConfigVariable))), config.AuthorityFile))
}

func (a *app) issueCommand() *cobra.Command {
	var s signing
	var out string
	request := config.Request{Role: auth.RoleUser}
	cmd := &cobra.Command{
		Use:   "issue NAME [--role ROLE] [--out FILE]",
		Short: "Write a configuration file with new credentials",
		Example: `  jobtracker credentials issue alice --authority cluster/authority.yaml
  jobtracker credentials issue server-4 --role server --address d.example:8021 --authority cluster/authority.yaml`,
		Args: arguments(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			request.Name, request.Validity = args[0], s.validity
			out = cmp.Or(out, request.Name+".yaml")
			id, err := config.Issue(a.authorityFile(s), out, request)
			if err != nil {
				return err
			}
			return a.showIdentity(fileIdentity{File: out, Identity: id})
		},
	}
	s.addFlags(cmd)
	cmd.Flags().Var(parsed[auth.Role]{&request.Role, auth.ParseRole}, "role", "the `ROLE`: user (the default), admin, tracker or server")
	cmd.Flags().StringVar(&out, "out", "", "the new `FILE` (default: NAME.yaml)")
	cmd.Flags().StringVar(&request.Address, "address", "", "a server's own `HOST:PORT`")
	cmd.Flags().StringSliceVar(&request.Servers, "servers", nil, "the servers' `ADDRESSES`, if they have changed since init")
	return cmd
}

func (a *app) renewCommand() *cobra.Command {
	var s signing
	cmd := &cobra.Command{
		Use:     "renew FILE",
		Short:   "Replace the credentials in a file; a running node loads them by itself",
		Example: "  jobtracker credentials renew cluster/tracker.yaml --authority cluster/authority.yaml",
		Args:    arguments(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			old, err := config.LoadIdentity(args[0])
			if err != nil {
				return err
			}
			id, err := config.Renew(a.authorityFile(s), args[0], s.validity)
			if err != nil {
				return err
			}
			return a.showIdentity(fileIdentity{File: args[0], Identity: id, Replaces: old.Serial})
		},
	}
	s.addFlags(cmd)
	return cmd
}

func (a *app) revokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke FILE|SERIAL",
		Short:   "Make every node refuse some credentials, for good",
		Example: "  jobtracker credentials revoke alice.yaml",
		Args:    arguments(1, 1),
		RunE: a.connected(func(ctx context.Context, c *client.Client, args []string) error {
			serial, err := serialOf(args[0], c.Identity().Issuer)
			if err != nil {
				return err
			}
			if serial == c.Identity().Serial {
				return errors.New("these are the credentials in use; renew them first, then revoke the serial that they replace")
			}
			if err := c.Revoke(ctx, serial); err != nil {
				return err
			}
			return a.done("Revoked the credentials with serial %s", serial)
		}),
	}
}

// serialOf also reads a serial as openssl prints it.
func serialOf(fileOrSerial, issuer string) (string, error) {
	id, err := config.LoadIdentity(fileOrSerial)
	if err == nil && id.Issuer != issuer {
		return "", fmt.Errorf("%s: %w; revoke them with that cluster's client.yaml", fileOrSerial, auth.ErrForeign)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return id.Serial, err
	}
	digits := strings.ReplaceAll(strings.TrimSpace(fileOrSerial), ":", "")
	if serial, ok := new(big.Int).SetString(digits, 16); ok && len(digits) >= minSerialDigits {
		return serial.Text(16), nil
	}
	return "", fmt.Errorf("%q is neither a file nor a serial; `jobtracker credentials list` prints the serials", fileOrSerial)
}

func (a *app) showCredentialsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show FILE",
		Short:   "Say whose credentials a file holds, with their serial and their end",
		Example: "  jobtracker credentials show alice.yaml",
		Args:    arguments(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			id, err := config.LoadIdentity(args[0])
			if err != nil {
				return err
			}
			return a.showIdentity(fileIdentity{File: args[0], Identity: id})
		},
	}
}

func (a *app) listCredentialsCommand() *cobra.Command {
	var s signing
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List all that the authority has issued, to find the serial of a file that is lost",
		Long:    "List all that the authority has issued, oldest first. `jobtracker cluster status --json` lists the revoked serials.",
		Example: "  jobtracker credentials list --authority cluster/authority.yaml",
		Args:    arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			issued, err := config.Issued(a.authorityFile(s))
			if err != nil {
				return err
			}
			return show(a, issued, func(w io.Writer) error {
				table := report.NewTable(w, "NAME", "ROLE", "SERIAL", "EXPIRES")
				for _, id := range issued {
					table.Row(id.Name, string(id.Role), id.Serial, id.NotAfter.Format(time.RFC3339))
				}
				return table.Flush()
			})
		},
	}
	s.addAuthorityFlag(cmd)
	return cmd
}

type fileIdentity struct {
	File string `json:"file"`
	auth.Identity
	Replaces string `json:"replaces,omitempty"` // A serial.
}

func (a *app) showIdentity(id fileIdentity) error {
	return show(a, id, func(w io.Writer) error {
		err := line(fmt.Sprintf("%s: %s, serial %s, until %s", id.File, id.Identity, id.Serial, id.NotAfter.Format(time.RFC3339)))(w)
		if err == nil && id.Replaces != "" {
			_, err = fmt.Fprintf(w, "The old credentials stay valid. Once every copy of the file is replaced, end them with:\n"+
				"  jobtracker credentials revoke %s\n", id.Replaces)
		}
		return err
	})
}
