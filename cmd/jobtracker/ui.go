package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/web"
)

func (a *app) uiCommand() *cobra.Command {
	var (
		options   web.Options
		tokenFile string
	)
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve the dashboard and the JSON API",
		Long: `Serve the dashboard and the JSON API, until Ctrl-C, and print the URL that logs in.
Whoever holds the token in that URL acts with your credentials.`,
		Example: "  jobtracker ui\n  jobtracker ui --listen :50030 --tls-cert cert.pem --tls-key key.pem --token-file token",
		Args:    arguments(0, 0),
		RunE: a.connected(func(ctx context.Context, c *client.Client, _ []string) (err error) {
			if tokenFile != "" {
				if options.Token, err = readToken(tokenFile); err != nil {
					return fmt.Errorf("--token-file: %w", err)
				}
			}
			options.Log = hclog.New(&hclog.LoggerOptions{Name: "ui", Output: a.stderr})
			server, err := web.Listen(options)
			if err != nil {
				return err
			}
			ctx, stop := untilSignal(ctx)
			defer stop()
			if err := show(a, map[string]string{"url": server.LoginURL()}, line(server.LoginURL())); err != nil {
				return err
			}
			return server.Serve(ctx, c)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Address, "listen", web.DefaultAddress, "listen at this `HOST:PORT`; off loopback it needs TLS")
	flags.StringVar(&options.CertFile, "tls-cert", "", "serve HTTPS with the certificate in this PEM `FILE`")
	flags.StringVar(&options.KeyFile, "tls-key", "", "the certificate's key, in this PEM `FILE`")
	flags.StringVar(&tokenFile, "token-file", "", "take the token from this `FILE`, so that it outlasts a restart (default: a random one)")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

func readToken(path string) (string, error) {
	text, err := os.ReadFile(path)
	token := strings.Trim(string(text), "\uFEFF \t\r\n")
	if err == nil && token == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	return token, err
}
