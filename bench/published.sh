#!/bin/sh
# Rerun every command of docs/published-results.md, and print each one with its output.
# Usage: bench/published.sh CORPORA [enron|sms|categories|trec06c]...
# CORPORA is the folder that holds enron-spam, sms and trec06c.
set -eu

cd "${1:?name the folder that holds enron-spam, sms and trec06c}"
shift

compare() {
    printf '\n$ hamwise compare %s\n' "$*"
    hamwise compare "$@"
}

enron() {
    compare enron-spam/enron[123] --test enron-spam/enron[456] --train-ratio 1:1 --ratios 1:1,2:1,3:1 \
        --methods hamwise,svm-linear,svm-polynomial,svm-rbf,svm-sigmoid --weightings binary,tf,idf,tf-idf \
        --features 100
    compare enron-spam/enron[123] --test enron-spam/enron[456] --train-ratio 1:1 --ratios 1:1,2:1,3:1 \
        --methods hamwise,svm-linear,multinomial,robinson --weightings idf --features 100 --boundaries own,fitted
}

sms() {
    compare sms/english.tsv --methods hamwise,svm-linear --stemming on --placeholders on --folds 10 \
        --features 10,20,30,40,50,60,70,80,90,100 --measures auc,hard-auc --boundaries own,fitted
}

categories() {
    compare sms/chinese-categories.tsv --holdout 30 --methods hamwise,multinomial,svm-linear,forest \
        --stop-words drop --keywords 0.01,0.02,0.03,0.04,0.05 --features 100
}

trec06c() {
    compare trec06c --holdout 30 --methods hamwise,multinomial,bernoulli,graham,robinson --weightings tf \
        --selection df,information-gain --features 1,10,100 --parts header,body,both
    compare trec06c --holdout 30 --methods hamwise,multinomial,bernoulli,graham,robinson --weightings tf \
        --features 100 --training 0.3,1,3,10,30,100
}

[ $# -gt 0 ] || set -- enron sms categories trec06c
for paper; do
    case $paper in
    enron | sms | categories | trec06c) "$paper" ;;
    *) echo "no such run: $paper" >&2 && exit 2 ;;
    esac
done
