% Soft-threshold AMP for the gate:
%   ampverify gate --command "octave-cli --quiet examples/soft_threshold.m"
%   ampverify gate --command "matlab -sd examples -batch soft_threshold"
% In Octave, the further argument `faulty` omits the first Onsager term.
is_octave = exist('OCTAVE_VERSION', 'builtin');
faulty = is_octave && any(strcmp(argv(), 'faulty'));

% Standard input is read as a file, because `matlab -batch` has no interactive input.
if ispc
    requests = stdin;  % Windows has no /dev/stdin, and only Octave defines `stdin`
else
    requests = fopen('/dev/stdin', 'r');
end

while true
    % Read single bytes. Octave's fgetl reads past the newline, and would block until the timeout.
    path_bytes = uint8([]);
    next_byte = fread(requests, 1, '*uint8');
    while ~isempty(next_byte) && next_byte ~= uint8(newline)
        path_bytes(end + 1) = next_byte;
        next_byte = fread(requests, 1, '*uint8');
    end
    if isempty(next_byte)  % the end of standard input
        break
    end
    directory = native2unicode(path_bytes, 'UTF-8');

    problem = load(fullfile(directory, 'problem.mat'));
    A = problem.A;
    y = problem.y;
    [m, n] = size(A);

    estimates = zeros(problem.iterations, n);
    x = zeros(n, 1);
    r = y;
    for t = 1:problem.iterations
        v = x + A' * r;
        x = sign(v) .* max(abs(v) - 1.5 * norm(r) / sqrt(m), 0);
        onsager = nnz(x) / m;
        if faulty && t == 1
            onsager = 0;
        end
        r = y - A * x + onsager * r;
        estimates(t, :) = x;
    end

    save('-v6', fullfile(directory, 'estimates.mat'), 'estimates');
    disp('done');
    if is_octave
        fflush(stdout);
    end
end
