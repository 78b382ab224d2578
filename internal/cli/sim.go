package cli

import (
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/drover-project/drover/internal/certs"
	"github.com/drover-project/drover/internal/config"
	"github.com/drover-project/drover/internal/link"
	"github.com/drover-project/drover/internal/sim"
)

var simNodes = command{
	name:    "sim nodes",
	summary: "Run hollow nodes, to put load on servers",
	details: "Each node has its own connection, and reports its allocations as running without running them.\n" +
		"They offer only mock_driver. The file is a list of nodes such as\n" +
		`{"Name": "n1", "Datacenter": "dc1", "CPU": 4000, "Cores": 2, "MemoryMB": 8192, "DiskMB": 50000},` + "\n" +
		"which may also have a NodeClass, Attributes and Meta.",
	example: "sim nodes -servers 127.0.0.1:4647 -spec nodes.json",
	local:   true,
	setup: func(s *session, f flags) action {
		servers := f.String("servers", "", "the servers' RPC addresses, as `HOST:PORT,...`")
		spec := f.String("spec", "", "a JSON `FILE` that lists the nodes")
		var settings config.TLS
		f.StringVar(&settings.CAFile, "ca-cert", "", "a PEM `FILE` of the cluster's CA, for servers that use TLS")
		f.StringVar(&settings.CertFile, "client-cert", "", "a PEM `FILE` of a node's certificate")
		f.StringVar(&settings.KeyFile, "client-key", "", "a PEM `FILE` of its key")
		region := f.String("region", "global", "the `NAME` of the region in the servers' certificates")
		return func([]string) error {
			if *servers == "" || *spec == "" {
				return errors.New("both -servers and -spec are needed")
			}
			settings.EnableRPC, settings.VerifyServerHostname = settings.CAFile+settings.CertFile+settings.KeyFile != "", true
			if settings.EnableRPC && (settings.CAFile == "" || settings.CertFile == "" || settings.KeyFile == "") {
				return errors.New("-ca-cert, -client-cert and -client-key must be given together")
			}
			trust, err := certs.NewTrust(settings, *region)
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(s.ctx, os.Interrupt, syscall.SIGTERM)
			defer stop()
			err = sim.Run(ctx, strings.Split(*servers, ","), link.SecureDialer(trust), *spec, slog.New(slog.NewTextHandler(s.stderr, nil)))
			if ctx.Err() != nil {
				return nil
			}
			return err
		}
	},
}
