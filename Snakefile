"""The study that scores the audit and checks the paper's claims. See docs/study.md."""


configfile: "workflow/config.yaml"


include: "workflow/settings.smk"


ENVIRONMENT = "workflow/envs/study.yaml"


rule all:
    input:
        f"{RESULTS}/claims.csv",
        f"{RESULTS}/report.html",


if PUBLISHED:

    rule rebuild:
        input:
            "studies/analyses.json",
        output:
            manifest=f"{RESULTS}/corpus/analyses.json",
            frames=directory(f"{RESULTS}/corpus/data"),
        log:
            f"{RESULTS}/logs/rebuild.log",
        params:
            folder=subpath(output.manifest, parent=True),
            options=folder_options("mirror", "cache"),
        localrule: True  # a cluster's nodes often have no network
        conda:
            ENVIRONMENT
        shell:
            "python -m studies rebuild {params.options:q} --output {params.folder:q} 2>&1 | tee {log:q}"


rule refit:
    input:
        manifests=[folder / "analyses.json" for folder in FOLDERS],
        frames=[path for folder in CORPUS for path in sorted(folder.rglob("data/*"))],
    output:
        directory(f"{RESULTS}/fits/{{kind,corpus|audits}}/{{job}}-of-{{jobs}}"),
    log:
        f"{RESULTS}/logs/{{kind}}-{{job}}-of-{{jobs}}.log",
    params:
        options=job_options,
    conda:
        ENVIRONMENT
    shell:
        "python -m studies {wildcards.kind} {input.manifests:q} {params.options:q}"
        " --job {wildcards.job} --jobs {wildcards.jobs} --output {output:q} 2> {log:q}"


rule hold_out:
    input:
        expand("studies/real_data/{sample}/analyses.json", sample=["scoring", "tuning"]),
    output:
        directory(f"{RESULTS}/fits/{{kind,held-out}}/{{job}}-of-{{jobs}}"),
    log:
        f"{RESULTS}/logs/{{kind}}-{{job}}-of-{{jobs}}.log",
    params:
        options=job_options,
    conda:
        ENVIRONMENT
    shell:
        "python -m studies held-out {params.options:q}"
        " --job {wildcards.job} --jobs {wildcards.jobs} --output {output:q} 2> {log:q}"


rule simulate:
    output:
        directory(f"{RESULTS}/fits/{{kind,gaussian|beyond|verdicts}}/{{job}}-of-{{jobs}}"),
    log:
        f"{RESULTS}/logs/{{kind}}-{{job}}-of-{{jobs}}.log",
    params:
        options=job_options,
    conda:
        ENVIRONMENT
    shell:
        "python -m simulations {wildcards.kind} {params.options:q}"
        " --job {wildcards.job} --jobs {wildcards.jobs} --output {output:q} 2> {log:q}"


rule tabulate:
    input:
        fits("corpus", "gaussian", "beyond", "audits", "held-out"),
    output:
        claims=f"{RESULTS}/claims.csv",
        figures=f"{RESULTS}/tables/claim_figures.csv",
    log:
        f"{RESULTS}/logs/tabulate.log",
    params:
        results=subpath(output.claims, parent=True),
    conda:
        ENVIRONMENT
    shell:
        "python -m studies tabulate {input:q} --results {params.results:q} 2> {log:q}"


rule tabulate_verdicts:
    input:
        fits("verdicts"),
    output:
        f"{RESULTS}/tables/verdicts.csv",
    log:
        f"{RESULTS}/logs/tabulate_verdicts.log",
    conda:
        ENVIRONMENT
    shell:
        "python -m simulations tabulate-verdicts {input:q} --output {output:q} 2> {log:q}"


rule report:
    input:
        rules.tabulate.output,
        rules.tabulate_verdicts.output,
    output:
        page=f"{RESULTS}/report.html",
        figures=directory(f"{RESULTS}/figures"),
    log:
        f"{RESULTS}/logs/report.log",
    params:
        results=subpath(output.page, parent=True),
    conda:
        ENVIRONMENT
    shell:
        "python -m studies report --results {params.results:q} 2> {log:q}"


rule corpus_against_mgcv:
    input:
        fits=fits("corpus"),
        mgcv=mgcv_results,
    output:
        figures=f"{RESULTS}/agreement/mgcv_corpus.csv",
        differences=f"{RESULTS}/agreement/mgcv_corpus_differences.csv",
    log:
        f"{RESULTS}/logs/corpus_against_mgcv.log",
    params:
        folder=subpath(output.figures, parent=True),
    conda:
        ENVIRONMENT
    shell:
        "python -m studies against-mgcv {input.fits:q} --mgcv {input.mgcv:q} --output {params.folder:q} 2> {log:q}"


rule simulations_against_mgcv:
    input:
        fits("gaussian", "beyond"),
    output:
        f"{RESULTS}/agreement/mgcv_simulated.csv",
    log:
        f"{RESULTS}/logs/simulations_against_mgcv.log",
    params:
        seed=config["seed"],
    conda:
        ENVIRONMENT
    shell:
        "python -m simulations against-mgcv {input:q} --seed {params.seed} --output {output:q} 2> {log:q}"


rule document:
    input:
        report=rules.report.output.page,
    output:
        page="docs/study.md",
    log:
        f"{RESULTS}/logs/document.log",
    params:
        results=subpath(input.report, parent=True),
    conda:
        ENVIRONMENT
    shell:
        "python -m studies document --results {params.results:q} --page {output.page:q} 2> {log:q}"
