-- Applies cfglint's static checks to every sbatch, as the submitting user.
-- Put it beside slurm.conf on the login nodes, and set CliFilterPlugins=lua.
-- A job is rejected only for an error that cfglint reported. CFGLINT_SKIP=1 goes round the filter.

local CFGLINT = "/opt/cfglint/bin/cfglint"
local SECONDS = 30
local WARN_ONLY = false

local function quoted(word)
    return "'" .. word:gsub("'", "'\\''") .. "'"
end

local function read(path)
    local file = assert(io.open(path, "rb"))
    local content = file:read("*a")
    file:close()
    return content
end

-- A config is code, and root must not run that of the user whom it submits for with --uid.
local function is_root_for_another(options)
    return read("/proc/self/status"):match("\nUid:%s+(%d+)") == "0" and (options["uid"] or "0") ~= "0"
end

-- Slurm passes the filter parsed options. cfglint wants the command as it was typed.
local function command_line()
    local line = read("/proc/self/cmdline")
    local words, start = {}, 1
    while start <= #line do
        local stop = line:find("\0", start, true) or #line + 1
        words[#words + 1] = quoted(line:sub(start, stop - 1))
        start = stop + 1
    end
    words[1] = "sbatch"
    return table.concat(words, " ")
end

-- cfglint's report and exit status. Python also exits with 1 when it can't start, but then there is no report.
local function check(options)
    if is_root_for_another(options) then
        return
    end
    local pipe = assert(io.popen(string.format(
        "timeout -k 2 %g %s launch --check-only --no-dry-run --format concise --output /dev/stdout -- %s"
            .. " </dev/null 2>/dev/null; echo \"$?\"",
        SECONDS, quoted(CFGLINT), command_line())))
    local output = pipe:read("*a")
    pipe:close()
    local report, status = output:match("^(.-)(%d+)\n$")
    return report, tonumber(status)
end

-- cfglint writes no report for a command in which it recognises no training.
local function why_unchecked(report, status)
    if status == 124 or status == 137 then
        return string.format("it took over %g s", SECONDS)
    end
    return status == 2 and report:match("incomplete: ([^\n]*)\n$")
end

function slurm_cli_pre_submit(options, component)
    if options["type"] ~= "sbatch" or component > 0 or (os.getenv("CFGLINT_SKIP") or "") ~= "" then
        return slurm.SUCCESS
    end
    local ran, report, status = pcall(check, options)
    if not ran then
        return slurm.SUCCESS
    end
    if status ~= 1 or report == "" then
        local why = why_unchecked(report, status)
        if why then
            io.stderr:write("cfglint could not check this job, which is submitted all the same: ", why, "\n")
        end
        return slurm.SUCCESS
    end
    io.stderr:write(report)
    if WARN_ONLY then
        io.stderr:write("cfglint expects this job to fail. It is submitted all the same.\n")
        return slurm.SUCCESS
    end
    io.stderr:write("cfglint rejected this job. To submit it all the same, set CFGLINT_SKIP=1.\n")
    return slurm.ERROR
end

function slurm_cli_setup_defaults(options, early)
    return slurm.SUCCESS
end

function slurm_cli_post_submit(component, job, step)
    return slurm.SUCCESS
end
