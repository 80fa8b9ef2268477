package main

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// scripts holds the Python side, so that the command works from any directory.
//
//go:embed peers/*.py
var scripts embed.FS

// peers returns the names of the peers that get a column. If p is nil, all of them get an empty one.
func (p *python) peers() []string {
	if p != nil && strings.Contains(p.versions, "no oneDNN") {
		return []string{"PyTorch", "ONNX Runtime"}
	}
	return []string{"PyTorch", "ONNX Runtime", "oneDNN"}
}

// A python is a child process that runs peers/main.py. It answers each JSON request with one JSON reply.
type python struct {
	versions string // the line with the peers' versions that the process sends first
	dir      string // the temporary directory that holds the scripts
	cmd      *exec.Cmd
	requests io.WriteCloser
	replies  *json.Decoder
}

// startPython runs the scripts with the interpreter program. If path is "avx2", it limits PyTorch and
// oneDNN to AVX2 too. ONNX Runtime has no such setting.
func startPython(program, path string) (*python, error) {
	dir, err := os.MkdirTemp("", "peers")
	if err != nil {
		return nil, err
	}
	if err := os.CopyFS(dir, scripts); err != nil {
		return nil, err
	}
	p := &python{dir: dir, cmd: exec.Command(program, filepath.Join(dir, "peers", "main.py"))}
	p.cmd.Stderr = os.Stderr

	// Idle OpenMP threads spin for only 2 ms before they sleep. That is far longer than the gap between two
	// calls in a sample, and short enough that they soon leave the cores to the next timer.
	p.cmd.Env = append(os.Environ(), "KMP_BLOCKTIME=2")
	// By default glibc gives large blocks back to the system, and PyTorch then pays for new pages in every call.
	p.cmd.Env = append(p.cmd.Env, "MALLOC_MMAP_THRESHOLD_=1073741824", "MALLOC_TRIM_THRESHOLD_=4294967296")
	if path == "avx2" {
		p.cmd.Env = append(p.cmd.Env, "ATEN_CPU_CAPABILITY=avx2", "ONEDNN_MAX_CPU_ISA=AVX2", "MKL_ENABLE_INSTRUCTIONS=AVX2")
	}
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if p.requests, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	p.replies = json.NewDecoder(stdout)
	if err := p.replies.Decode(&p.versions); err != nil {
		return nil, fmt.Errorf("%s needs torch, onnx and onnxruntime: %w", program, p.stop())
	}
	return p, nil
}

// stop ends the process by closing its input, and removes the scripts.
func (p *python) stop() error {
	return errors.Join(p.requests.Close(), p.cmd.Wait(), os.RemoveAll(p.dir))
}

// A request asks a peer to time Calls calls of a job or, if Inputs is set, to return its results for them.
type request struct {
	job
	Peer   string    `json:"peer"`
	Calls  int       `json:"calls"`
	Inputs []float64 `json:"inputs"`
}

// ask sends a request and returns the reply. If the peer lacks the kernel, the reply is the zero value.
func ask[R float64 | []float64](p *python, r request) (reply R, err error) {
	if err = json.NewEncoder(p.requests).Encode(r); err == nil {
		err = p.replies.Decode(&reply)
	}
	if err != nil {
		return reply, fmt.Errorf("%s on %s: %w", r.Peer, r.Op, err)
	}
	return reply, nil
}

// timer returns the timer of a peer on a job, or nil if there is no Python.
func (p *python) timer(peer string, j job) timer {
	if p == nil {
		return nil
	}
	return func(calls int) (time.Duration, error) {
		seconds, err := ask[float64](p, request{job: j, Peer: peer, Calls: calls})
		return time.Duration(seconds * float64(time.Second)), err
	}
}
