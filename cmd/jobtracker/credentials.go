package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
)

// minSerialDigits tells a serial from a mistyped file name such as "ada".
const minSerialDigits = 24

func (a *app) credentialsCommand() *cobra.Command {
	return parent("credentials", "Issue, renew and revoke the credentials of users and nodes",
		a.issueCommand(), a.renewCommand(), a.revokeCommand(), a.showCredentialsCommand())
}

// signing is how credentials are signed.
type signing struct {
	authority string
	validity  time.Duration
}

func (s *signing) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.authority, "authority", "", "the authority's `FILE` (default: "+config.AuthorityFile+" beside the client's configuration)")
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
  jobtracker credentials issue server-4 --role server --address d.example:7070 --authority cluster/authority.yaml`,
		Args: arguments(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			request.Name, request.Validity = args[0], s.validity
			out = cmp.Or(out, request.Name+".yaml")
			id, err := config.Issue(a.authorityFile(s), out, request)
			if err != nil {
				return err
			}
			return a.showIdentity(out, id)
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
			id, err := config.Renew(a.authorityFile(s), args[0], s.validity)
			if err != nil {
				return err
			}
			return a.showIdentity(args[0], id)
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
			serial, err := serialOf(args[0])
			if err != nil {
				return err
			}
			if err := c.Revoke(ctx, serial); err != nil {
				return err
			}
			return a.done("Revoked the credentials with serial %s", serial)
		}),
	}
}

// serialOf also reads a serial as openssl prints it.
func serialOf(fileOrSerial string) (string, error) {
	id, err := config.LoadIdentity(fileOrSerial)
	if !errors.Is(err, fs.ErrNotExist) {
		return id.Serial, err
	}
	digits := strings.ReplaceAll(strings.TrimSpace(fileOrSerial), ":", "")
	if serial, ok := new(big.Int).SetString(digits, 16); ok && len(digits) >= minSerialDigits {
		return serial.Text(16), nil
	}
	return "", fmt.Errorf("%q is neither a file nor a serial; `jobtracker credentials show FILE` prints a file's", fileOrSerial)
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
			return a.showIdentity(args[0], id)
		},
	}
}

func (a *app) showIdentity(file string, id auth.Identity) error {
	expires := id.NotAfter.Format(time.RFC3339)
	return show(a, map[string]string{"file": file, "role": string(id.Role), "name": id.Name, "serial": id.Serial, "expires": expires},
		line(fmt.Sprintf("%s: %s, serial %s, until %s", file, id, id.Serial, expires)))
}
