"""The shell reader, against bash itself."""

import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cfglint.cluster.shell.files import read_script
from cfglint.cluster.shell.gaps import is_known, shown
from cfglint.cluster.shell.reader import Reader
from cfglint.cluster.shell.state import Shell


class Recorder(Reader):
    def __init__(self, folder):
        super().__init__(Shell.inheriting({"HOME": "/home/me", "PATH": os.environ["PATH"]}, str(folder)))
        self.shell.arguments = ["dir/job.sh", "one", "two words", "", "four"]
        self.shown, self.doubts = [], []

    def execute(self, command, stdin):
        if command[0] == "show":
            self.shown.append(command[1:])

    def source(self, file, arguments):
        self.read(read_script(self.shell.path(file)), file)

    def doubt(self, why):
        self.doubts.append(why)


def read(script, folder):
    recorder = Recorder(folder)
    with recorder.inside(recorder.shell):
        recorder.read(script, "job.sh")
    return recorder


def run_in_bash(script, folder):
    show = 'exec 3>&1; show() { for _word; do printf "%s\\0" "$_word"; done >&3; printf "\\1" >&3; }\n'
    command = ["bash", "-c", show + script, *Recorder(folder).shell.arguments]
    output = subprocess.check_output(command, cwd=folder, env={"HOME": "/home/me", "PATH": os.environ["PATH"]})
    return [call.split("\0")[:-1] for call in output.decode().split("\1")[:-1]]


SCRIPTS = [
    "A=x; B=y; show $A/$B/z.py ${A}_$B '$A' \"$A $B\" \\$A a\\\nb \\\n  c # no\nshow a#b",
    'show "$@" / $@ / "$*" / ${@:2} / "${@:2:2}" / $# / "$3" $3 "" x$3 "a$@b" ${5} "${9}"',
    'R=${@:2}; show $R "$R" ${U:-"a b"} "${U:-a b}" ${U:-$1/x} ${3:-d} "${3-d}" ${1:+yes} ${U:+no} ${V:=v} $V',
    "C=configs/a/b.x.py; show ${C%.py} ${C%%.*} ${C#*/} ${C##*/} ${C/a/q} ${C//./_} ${C:2:3} ${C: -2} ${#C} ${C%$2}",
    'A=(a "b c"\n # note\n d); A+=(e); i=2; show "${A[@]}" ${A[1]} ${A[$i]} ${A[i]} ${#A[@]} $A "${A[*]}" "${E[@]}"',
    'O="--cfg-options a=1  b=2"; O+=" c=3"; show $O k="[1, 2]" l=[1,2] m="\'x\'" "a\\"b\\c" ~/x "~" $\'y z\' $ "a$"',
    'show $(dirname $0)/.. "$(dirname "$0")" `basename a/b.py .py` $(basename "a b/c/") $(dirname x) $(echo a   b)',
    'cd sub; show "$PWD" $(pwd); (cd ..; A=1); show "$PWD" "$A"; cd - >/dev/null; show $(cd sub && pwd) $PWD',
    "pushd sub >/dev/null; show $PWD; popd >/dev/null; show $PWD $(realpath sub/../x) *.py sub/*.none",
    'shift; show "$1"; shift 2; show "$@"; set -eu -o pipefail; set -- a "b c"; show "$@"',
    'if [ -z "$1" ]; then show a; elif [[ $1 == o* ]]; then show b; else show c; fi; [ $# -lt 2 ] && show d || show e',
    'case $1 in\n a|b) show a;;\n (o*) show b ;;\n *) show c\nesac; if ! test "$3"; then show empty; fi',
    'for c in a "$2"; do for s\ndo show $c "$s"; done; done; for c in x y z; do [ $c = y ] && break; done; show $c',
    'f() { local A=$1; B=$2; show "$@" $A; return; show no; }; A=0; f 1 2; show $A $B "$1"\nfunction g { show g; }; g',
    "A=1; A=2 show $A; show $A; export B=3 C; declare -r D=4; unset A; show $A $B $D; show x 2>&1 y >log; show z | cat",
    "cat >out <<EOF\nshow no\nEOF\ncat >out <<-'END'\n\tshow $(no\n\tEND\nshow yes; exit; show no",
    "source ./vars.sh; show $FROM_FILE; eval 'E=1; show $E'; show $E; IFS=,; L=a,b; show $L",
    "A=q; show {a,b}.py x{1..3} {08..12..2} {c..a} {a,{b,$A}}/z '{a,b}' {a} {} a{,b} [a].py ?.p[xy] k=[1,2] {3..1}",
    'declare -A M=([a]=x ["b c"]="y z"); M[d]=w; K=d; show ${M[a]} "${M[b c]}" ${M[$K]} ${M[no]} ${#M[@]}',
    'A=(); A[2]=c; A[0]=a; show "${A[@]}" ${!A[@]} ${A[1]} ${A[1+1]}; B=(x y); show ${B[-1]}; N=B; show ${!N}',
    "N=7; ((N++)); let M=N*2; show $N $M $((N / 3)) $((-N / 3)) $((N % 3 + $M)) $((10#08)); ((N > 5)) && show big",
    "for ((i = 0; i < 3; i++)); do [ $i = 1 ] && continue; show $i; done; until "
    "[ $i -le 1 ]; do i=$((i-1)); show $i; done",
    "set -- -c x.py --amp; while [ $# -gt 0 ]; do case $1 in -c) C=$2; shift "
    '2;; *) R="$R $1"; shift;; esac; done; show $C $R',
    'set -- -c x.py -g4 -v rest; while getopts "c:g:v" o; do show $o "$OPTARG"; done; shift $((OPTIND-1)); show "$@"',
    "show $(sed -n 2p list.txt) $(head -n1 list.txt | cut -d' ' -f2) $(awk -v "
    "n=2 'NR==n {print $1}' list.txt) $(seq 2)",
    "while read -r c lr; do show $c $lr; done < list.txt; mapfile -t L < <(ls "
    "*.py); show $L; IFS=, read a b <<< 1,2,3; show $b",
    "V=aB.c; show ${V^^} ${V,,} ${V^} ${V/#a/x} ${V/%c/y} ${V/B*/z} ${V:+'p q' r}; printf -v P %03d 7; show $P",
    '[[ -n $1 && $1 != x ]] && show a; [ -z "$1" -o -f a.py ] && show b; [ -d '
    "a.py ] || show c; true; [ $? -eq 0 ] && show d",
    "cd sub; show $(git rev-parse --show-toplevel)",
]


@pytest.mark.parametrize("script", SCRIPTS)
def test_commands_get_the_arguments_that_bash_gives_them(script, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "a.py").touch()
    (tmp_path / "vars.sh").write_text("FROM_FILE=here\n")
    (tmp_path / "list.txt").write_text("a.py 0.1\nb.py 0.2\n")
    subprocess.check_call(["git", "init", "-q", tmp_path])
    recorder = read(script, tmp_path)
    assert recorder.doubts == []
    assert recorder.shown == run_in_bash(script, tmp_path)


PIECES = ["a", " ", "$A", "${B}", '"$A"', '"$B/ "', "'$A '", "\\ ", "\\\n", "$E", '"$E"', "/", "=", "$@", '"$@"', "$2"]


@settings(max_examples=15)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=6).map("".join), min_size=20, max_size=20))
def test_words_split_as_in_bash(tmp_path, words):
    script = "A=' x  y '; B=z; E=\n" + "".join(
        f"show {word} end\n" for word in words if "$A\\\n" not in word and "$E\\\n" not in word
    )
    assert read(script, tmp_path).shown == run_in_bash(script, tmp_path)


@pytest.mark.parametrize(
    "script",
    [
        "C=$(ls -t configs | head -1); show $C",
        "C=a; if grep -q x f; then C=b; fi; show $C",
        "C=a; [ -f made-later ] && C=b; show $C",
        "read C < list; show $C",
        "C=a; while more; do C=b; done; show $C",
        "for C in a b; do works $C && break; done; show $C",
        "f() { if maybe; then C=a; return; fi; C=b; }; f; show $C",
        "N=$RANDOM; ((N++)); show $N",
        "A=(a b); show ${A[$RANDOM]}",
        "show $(grep -c processor /proc/cpuinfo)",
        "date > list; show $(cat list)",
        "show $(wc -l)",
        "C=a; case $(hostname) in gpu*) C=b;; esac; show $C",
    ],
)
def test_what_only_running_would_tell_is_unknown(script, tmp_path):
    [[word]] = read(script, tmp_path).shown
    assert not is_known(word)


def test_both_branches_of_an_unknown_condition_are_followed(tmp_path):
    script = "K=same; if maybe; then C=a; show $C; else C=b; show $C; fi; maybe || exit 1; show $K $C"
    assert [list(map(shown, call)) for call in read(script, tmp_path).shown] == [["a"], ["b"], ["same", "$C"]]


def test_nothing_in_a_script_is_run(tmp_path):
    read("touch a; echo x > b; X=$(touch c) `touch d`; cat <(touch e) <<EOF\n$(touch f)\nEOF\neval 'touch g'", tmp_path)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    "command",
    [
        "sed -i s/a/b/ list",
        "sed -ni p list",
        "sed 'w made' list",
        "sed '1e touch made' list",
        "sort -o made list",
        "find . -name list -delete",
        "find . -name list -exec touch made +",
        "awk '{print > \"made\"}' list",
        "awk '{print | \"tee made\"}' list",
        "awk 'BEGIN {system(\"touch made\")}'",
    ],
)
def test_a_text_tool_is_run_only_where_it_just_reads(command, tmp_path):
    (tmp_path / "list").write_text("a\n")
    [[word]] = read(f'show "$({command})"', tmp_path).shown
    assert (is_known(word), os.listdir(tmp_path), (tmp_path / "list").read_text()) == (False, ["list"], "a\n")


@pytest.mark.parametrize(
    "script",
    ["show 'a", "if x; then y", "show $(a", "a )", "case x in", "[[ a", "cat <<E\nx\n", "(" * 5000, "f() { f; }; f"],
)
def test_a_script_that_cant_be_followed_is_a_doubt(script, tmp_path):
    assert "job.sh can't be read" in read(script, tmp_path).doubts[0]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*"a=$(){}[]'\"`\\ \n;&|<>#:-@*!~/", "if ", "for ", "case ", "in ", "shift ", "cd ", "1"]))
)
def test_no_text_crashes_the_reader(tmp_path, pieces):
    recorder = read("show first\n" + "".join(pieces), tmp_path)
    assert recorder.doubts or recorder.shown[0] == ["first"]
